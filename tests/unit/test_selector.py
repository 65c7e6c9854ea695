from hypothesis import given
from hypothesis import strategies as st

from sheaf_assembler.collect.selector import Selector
from sheaf_assembler.evidence.context import Context
from tests.unit.evidence import sentences_of


class Characters:
    """Costs in characters, as shares of a budget of `chars`."""

    spans_sections = True
    label_chars, overhead_share, least_text = 10, 1.0, 0.0

    def __init__(self, sentences, chars):
        self._sentences, self._chars = sentences, chars

    def document(self, number):
        return 0.0

    def label(self, row):
        return self.label_chars / self._chars

    def text(self, row):
        return len(self._sentences.text[row]) / self._chars


def selector_of(documents, scores, chars, chars_per_doc=1000):
    sentences = sentences_of("", *([text] for text in documents))
    return sentences, Selector(Context(sentences), scores, Characters(sentences, chars), 1.0, chars_per_doc)


def selected(documents, scores, chars, method=Selector.best_first, **limits):
    sentences, selector = selector_of(documents, scores, chars, **limits)
    method(selector)
    return [[span.text for span in sentences.spans(rows, across_sections=True)] for rows in selector.picks()]


def test_the_best_sentences_are_taken_wherever_they_stand():
    assert selected(["Aaaa. Bbbb. Cccc. ", "Dddd. Eeee. "], [1, 1, 9, 1, 8], 33) == [["Cccc."], ["Eeee."]]


def test_a_neighbour_beats_a_slightly_better_sentence_that_needs_a_label():
    assert selected(["Aaaa. Bbbb. Cccc. Dddd. Eeee. "], [9, 2, 0.1, 0.1, 3], 33)[0][0].startswith(
        "Aaaa. Bbbb."
    )
    assert selected(["Aaaa. Bbbb. Cccc. Dddd. Eeee. "], [9, 2, 0.1, 0.1, 8], 33) == [["Aaaa.", "Eeee."]]


def test_a_later_document_brings_those_before_it():
    assert selected(["Aaaa. ", "Bbbb. ", "Cccc. ", "Dddd. "], [9, 0.01, 8, 1], 49) == [
        ["Aaaa."],
        ["Bbbb."],
        ["Cccc."],
    ]


def test_text_that_another_document_has_shown_is_not_repeated():
    same = "This long sentence stands in both of the documents. "
    assert selected([same, same + "Only here. "], [9, 9, 1], 1000) == [[same.strip()], ["Only here."]]


def test_in_order_a_document_that_does_not_fit_whole_waits_for_the_next_batch():
    documents = ["Aaaa. Bbbb. ", "Cccc. Dddd. Eeee. "]
    assert selected(documents, [1] * 5, 45, Selector.in_order) == [["Aaaa. Bbbb."]]
    assert selected(documents, [1] * 5, 51, Selector.in_order) == [["Aaaa. Bbbb."], ["Cccc. Dddd. Eeee."]]


def test_the_only_pick_is_shortened_until_it_is_a_few_words():
    sentences, selector = selector_of(["word " * 40], [1], 10)
    selector.best_first()
    lengths = []
    while selector.take_back(0):
        ((row,),) = selector.picks()
        lengths.append(len(sentences.text[row]))
    assert lengths == sorted(set(lengths), reverse=True)
    assert 0 < lengths[-1] <= 24


@given(
    st.lists(st.lists(st.integers(1, 20), min_size=1, max_size=6), min_size=1, max_size=6),
    st.randoms(),
    st.integers(130, 900),
    st.integers(20, 200),
    st.sampled_from([Selector.best_first, Selector.in_order]),
)
def test_picks_fit_and_always_cover_a_leading_run_of_the_documents(words, random, chars, per_doc, method):
    documents = ["".join("word " * (count - 1) + "stop. " for count in counts) for counts in words]
    scores = [random.random() for counts in words for _ in counts]
    sentences, selector = selector_of(documents, scores, chars, per_doc)
    method(selector)
    spans = [sentences.spans(rows, across_sections=True) for rows in selector.picks()]
    assert sum(len(span.text) + Characters.label_chars for some in spans for span in some) <= chars
    assert all(sum(len(span.text) for span in some) <= per_doc for some in spans)
    while True:
        assert selector.picks() and all(selector.picks())
        assert all(sentences.document[row] == n for n, rows in enumerate(selector.picks()) for row in rows)
        if not selector.take_back(0):
            break
