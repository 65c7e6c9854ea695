from hypothesis import given
from hypothesis import strategies as st

from sheaf.text.sentences import Kind
from sheaf.text.strings import char_count, line_ends
from sheaf_assembler.evidence.query_terms import QueryTerms
from sheaf_assembler.evidence.sentences import NONE, Sentences
from tests.unit.evidence import document, sentences_of

PIECES = ["Otters swim. ", "수달은 헤엄친다. ", "🦦", "\n", "\r\n", "\n\n", "    x = 1\n", "Why? ", " "]
PASSAGES = st.lists(
    st.tuples(
        st.lists(st.sampled_from(PIECES), min_size=1, max_size=30).map("".join),
        st.just(1.0),
        st.sampled_from(Kind),
    ),
    min_size=1,
    max_size=4,
)


@given(PASSAGES, st.randoms(), st.integers(1, 30))
def test_a_span_is_verbatim_at_its_offset_and_line(passages, random, chars):
    whole = "".join(text for text, _, _ in passages)
    sentences = sentences_of("otters", passages)
    rows = [row for row in sentences.rows[0] if random.random() < 0.6]
    fragments = [row for row in (sentences.add_fragment(row, chars) for row in rows) if row != NONE]
    assert all(char_count(sentences.text[row]) <= chars for row in fragments)
    for span in [
        *sentences.spans(rows, across_sections=True),
        *sentences.spans(fragments, across_sections=True),
    ]:
        before = whole.encode("utf-16-le")[: 2 * span.start_offset].decode("utf-16-le")
        assert whole[len(before) :].startswith(span.text)
        assert (span.start_line, span.end_line) == (line_ends(before) + 1, line_ends(before + span.text) + 1)


def test_sentences_join_only_where_they_touch():
    gapped = document("One. Two. ", "Left out. ", "Three.")
    del gapped.excerpts[1]
    sentences = Sentences([gapped], QueryTerms([]))
    assert [span.text for span in sentences.spans([2, 1, 0], across_sections=True)] == ["One. Two.", "Three."]


def test_a_heading_starts_a_span_unless_sections_may_join():
    sentences = sentences_of("", ["Before.\n\n", ("# Title\n", 1, Kind.HEADING), "After."])
    assert len(sentences.spans(range(3), across_sections=True)) == 1
    assert [span.text for span in sentences.spans(range(3), across_sections=False)] == [
        "Before.",
        "# Title\nAfter.",
    ]


def test_a_fragment_is_the_words_around_the_query_terms():
    sentences = sentences_of("heron", ["filler " * 30 + "the heron waits " + "filler " * 30])
    row = sentences.add_fragment(0, 40)
    assert "the heron waits" in sentences.text[row]
    assert set(sentences.text[row].split()) == {"filler", "the", "heron", "waits"}
    assert (sentences.origin[row], sentences.terms[row]) == (0, sentences.terms[0])
