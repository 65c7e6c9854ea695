"""Terms are found through a directory beside Whoosh's files, and kept in a bounded cache."""

from sheaf_indexer.index.local import term_cache, term_dictionary, whoosh_codec
from sheaf_indexer.index.local.segment import Segment, build_pending
from sheaf_indexer.index.local.term_cache import TermCache
from sheaf_indexer.index.protocol import Entry, EntryKey

MEGABYTE = 1 << 20


def segment_of(passages):
    ((_, pending),) = build_pending([Entry(b"", passages, [])])
    return Segment.of(pending, [EntryKey(1, b"a.md", 0, b"")])


def test_postings_join_across_segments_whose_ids_differ_in_width():
    segments = [["wren wren", "lark"], ["lark"], ["lark"] * 70_000 + ["wren"], ["lark", "wren wren wren"]]
    keys = list(map(term_dictionary.key_of, ["wren", "heron", "wren"]))
    by_term = zip(*(segment_of(passages).postings(keys) for passages in segments), strict=True)
    ids, frequencies, ends = whoosh_codec.joined_postings([0, 2, 3, 70_004], by_term)
    assert (ids.tolist(), frequencies.tolist(), ends) == ([0, 70_003, 70_005] * 2, [2, 1, 3] * 2, [3, 3, 6])


def test_the_oldest_terms_go_first_whichever_searcher_holds_them():
    older, newer = TermCache(), TermCache()
    room = term_cache._MAX_BYTES // MEGABYTE
    for number in range(room):
        older.keep(number, "postings", MEGABYTE)
    newer.keep("otter", "postings", 3 * MEGABYTE)
    assert (list(older), list(newer)) == (list(range(3, room)), ["otter"])


def test_a_term_larger_than_the_cache_is_not_kept():
    cache = TermCache()
    cache.keep("the", "postings", term_cache._MAX_BYTES + 1)
    assert not cache
