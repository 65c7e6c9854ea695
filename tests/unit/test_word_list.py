from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from sheaf_indexer.index.local.word_list import LocalVocabulary, WordList, encode

WORDS = st.text("abcdé", min_size=3, max_size=7)


@given(st.sets(WORDS, min_size=30), WORDS, st.sampled_from([1, 2]))
def test_the_quick_filter_loses_no_near_word(words, typed, edits):
    words |= {typed[1:], typed + "a", typed[0] + typed[2] + typed[1] + typed[3:], typed[:-2] + "dd"}
    near = {w for w in words if OSA.distance(typed, w) <= edits and (edits == 1 or w[0] == typed[0])}
    assert LocalVocabulary([WordList(encode(words))]).near(typed, edits) == near


@given(st.sets(WORDS, min_size=30), WORDS)
def test_words_are_found_by_their_start_and_their_end(words, other):
    start, end = other[:2], other[-2:]
    around = {word for word in words if word.startswith(start) or word.endswith(end)}
    assert LocalVocabulary([WordList(encode(words))]).around([start], [end]) == around
