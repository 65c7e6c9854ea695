import pytest

from sheaf.text.sentences import Kind
from sheaf_assembler.evidence.coverage import coverage
from sheaf_assembler.evidence.sentence_ranker import score_sentences, sentence_features
from tests.unit.evidence import sentences_of


def scores_of(query, *documents):
    sentences = sentences_of(query, *documents)
    return score_sentences(sentences, [range(len(sentences.text))])


@pytest.mark.parametrize(
    ("query", "better", "worse"),
    [
        ("kiln", "The kiln is hot.", "The oven is hot."),
        ("kiln", ("The kiln is hot.", 2.0), ("The kiln is hot.", 1.0)),
        ("kiln", "The kiln is hot.", "Is the kiln hot?"),
        ("kiln", "The kiln is hot.", ("The kiln is hot.", 1.0, Kind.HEADING)),
        ("kiln", "The kiln is hot.", ("The kiln is hot.", 1.0, Kind.LINES)),
        ("kiln", "See the kiln.", "See the [kiln](docs/firing/equipment.md)."),
        ('"hot kiln"', "Mind the hot kiln.", "The kiln is hot."),
        ("가마 온도", "가마의 온도는 높다.", "가마의 문은 무겁다."),
    ],
)
def test_the_likelier_evidence_scores_higher(query, better, worse):
    first, second = scores_of(query, [better], [worse])
    assert first > second > 0


def test_a_term_that_every_candidate_has_counts_for_less():
    scores = scores_of("kiln glaze", ["A glaze."], *[["A kiln."]] * 4)
    assert scores[0] > scores[1]


def test_a_sentence_gains_from_the_terms_of_the_one_before():
    _, _, after, far = scores_of("kiln", ["It is new. The kiln is hot. It is gas. It is big."])
    assert after > far


def test_every_feature_lies_between_zero_and_about_one():
    sentences = sentences_of(
        "kiln glaze", [("The kiln and the glaze. Why? See https://example.test/a", 37.0)]
    )
    for name, values in sentence_features(sentences, sentences.rows[0]).items():
        assert 0 <= values.min() <= values.max() <= 1, name


def test_rows_compete_only_within_their_group():
    sentences = sentences_of("kiln", [("A kiln.", 9.0)], [("A kiln.", 1.0)], [("No match.", 0.0)])
    strong, weak, unmatched = score_sentences(sentences, sentences.rows)
    assert (strong, unmatched) == (weak, 1.0)


def test_terms_that_stand_together_cover_more_than_terms_that_are_apart():
    text = "The kiln and its glaze. Then. A kiln. Then. A glaze."
    sentences = sentences_of("kiln glaze", [text])
    together, apart, half, none = (coverage(sentences, rows) for rows in ([0], [2, 4], [2], [1]))
    assert pytest.approx(1) == together > apart > half > none == 0
