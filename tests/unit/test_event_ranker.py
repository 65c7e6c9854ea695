from sheaf.ranking.model import MODEL
from sheaf_indexer.model.timeline import Timeline
from sheaf_indexer.search.events.question import Question
from sheaf_indexer.search.events.ranker import Signals, event_features


def logits_of(scores, lengths=(2000,)):
    """By row, in sessions of these lengths."""
    sessions = [session for session, length in enumerate(lengths) for _ in range(length)]
    timeline = Timeline().extended(
        [(id, session, id, 0, 10, 0, 0, 0, 1) for id, session in enumerate(sessions)]
    )
    rows, stages = event_features(timeline, Question(""), Signals(scores))
    return dict(zip(rows.tolist(), MODEL.summed_logits(stages).tolist(), strict=True))


def test_a_match_lifts_the_reply_to_it_most_and_far_events_least():
    logits = logits_of({100: 3.0})
    assert logits[100] > logits[101] > logits[99] > logits[110] > logits[120] > 0


def test_a_match_among_others_beats_an_equal_one_alone():
    logits = logits_of({100: 3.0, 104: 2.0, 107: 2.0, 500: 3.0})
    assert logits[100] > logits[500]


def test_neither_the_length_of_a_gap_nor_the_scale_of_the_scores_matters():
    near, far = logits_of({100: 1.0, 200: 2.0}), logits_of({100: 10.0, 1900: 20.0})
    assert list(near.values()) == list(far.values())
    assert (near[103], near[197]) == (far[103], far[1897])


def test_only_events_of_the_log_are_ranked():
    assert list(logits_of({1: 1.0}, [4])) == [0, 1, 2, 3]


def test_a_match_lifts_nothing_in_the_sessions_beside_its_own():
    assert list(logits_of({3: 1.0, 5: 1.0}, [3, 3, 3])) == [3, 4, 5]
    apart = logits_of({2: 1.0, 3: 1.0}, [3, 3])
    assert apart[2] == apart[3] == logits_of({2: 1.0}, [3])[2]
