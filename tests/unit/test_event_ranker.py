from sheaf.ranking.model import MODEL
from sheaf_indexer.search.event_ranker import event_features


def logits_of(scores):
    sequences, stages = event_features(scores, last_sequence=2 * 10**9)
    features = stages["event"]
    return dict(zip(sequences.tolist(), MODEL.logits("event", features).tolist(), strict=True))


def test_a_match_lifts_the_reply_to_it_most_and_far_events_least():
    logits = logits_of({100: 3.0})
    assert logits[100] > logits[101] > logits[99] > logits[110] > logits[120] > 0


def test_a_match_among_others_beats_an_equal_one_alone():
    logits = logits_of({100: 3.0, 104: 2.0, 107: 2.0, 500: 3.0})
    assert logits[100] > logits[500]


def test_neither_the_length_of_a_gap_nor_the_scale_of_the_scores_matters():
    near, far = logits_of({100: 1.0, 200: 2.0}), logits_of({100: 10.0, 10**9: 20.0})
    assert list(near.values()) == list(far.values())
    assert (near[103], near[197]) == (far[103], far[10**9 - 3])


def test_only_events_of_the_log_are_ranked():
    sequences, stages = event_features({2: 1.0}, last_sequence=4)
    features = stages["event"]
    assert sequences.tolist() == [1, 2, 3, 4]
    assert features["own_score"].tolist() == [0, 1, 0, 0]
