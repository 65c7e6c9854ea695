"""The index on disk is Whoosh's, and is only ever derived from the store."""

import shutil

import pytest
from whoosh import index as whoosh_index

from tests.support.texts import notes

QUERY = "otter willow survey"


def namespace_of(data_dir):
    (folder,) = [path for path in (data_dir / "index").iterdir() if path.is_dir()]
    return folder


def test_stock_whoosh_reads_the_postings_after_merges_and_deletions(start, tmp_path):
    with start(tmp_path) as sheaf:
        for number in range(1, 21):
            sheaf.write({f"{number}.txt": "wren " * number + "수달 " * (number % 2)})
        sheaf.write({"3.txt": None, "4.txt": "lark"})
    assert len(list(namespace_of(tmp_path).glob("*.pst"))) < 19, "no merge took place"
    kept = [number for number in range(1, 21) if number not in (3, 4)]
    with whoosh_index.open_dir(str(namespace_of(tmp_path))).searcher() as searcher:

        def frequencies(term):
            postings, found = searcher.reader().postings("body", term), {}
            while postings.is_active():
                found[postings.id()] = postings.weight()
                postings.next()
            return found

        wrens = frequencies("wren")
        assert searcher.doc_count() == 19
        assert sorted(wrens.values()) == kept
        assert sorted(wrens[id] for id in frequencies("수달")) == [number for number in kept if number % 2]
        assert len(searcher.find("body", "lark")) == 1


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


DAMAGE = {
    "deleted": lambda namespace: shutil.rmtree(namespace.parent),
    "without its terms": lambda namespace: next(namespace.glob("*.trm")).unlink(),
    "truncated": lambda namespace: [file.write_bytes(b"") for file in namespace.iterdir()],
    "wrong in a posting": lambda namespace: flip_a_bit(next(namespace.glob("*.pst"))),
    "wrong in its manifest": lambda namespace: flip_a_bit(namespace / "manifest"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_index_is_rebuilt_when_it_is(start, tmp_path, damage):
    with start(tmp_path) as sheaf:
        sheaf.write(notes(10))
        before = sheaf.ranking(QUERY)
    DAMAGE[damage](namespace_of(tmp_path))
    with start(tmp_path) as sheaf:
        assert sheaf.ranking(QUERY) == before
    assert whoosh_index.open_dir(str(namespace_of(tmp_path))).doc_count() >= 10


@pytest.mark.parametrize("damage", ["deleted", "truncated"])
def test_a_running_indexer_outlives_its_files(start, tmp_path, damage):
    with start(tmp_path) as sheaf:
        # Small segments are held in memory, where damage would not show.
        sheaf.write({f"{n}.txt": " ".join(f"w{n}x{i}" for i in range(300)) + " otter" for n in range(10)})
        DAMAGE[damage](namespace_of(tmp_path))
        sheaf.write({"new.txt": "otter"})
        assert len(sheaf.find("otter")) == 11
    with start(tmp_path) as sheaf:
        assert len(sheaf.find("otter")) == 11


@pytest.mark.parametrize("added", [1, 5])
def test_the_index_follows_a_store_that_was_put_back_from_a_copy(start, tmp_path, added):
    store, copy = tmp_path / "store.sqlite3", tmp_path / "copy"
    with start(tmp_path) as sheaf:
        sheaf.write({"a.md": "otter"})
    shutil.copy(store, copy)
    with start(tmp_path) as sheaf:
        sheaf.write({"a.md": "heron", "b.md": "heron"})
    shutil.copy(copy, store)
    with start(tmp_path) as sheaf:
        sheaf.write({f"{number}.md": "lark" for number in range(added)})
        assert (sheaf.find("otter"), sheaf.find("heron"), len(sheaf.find("lark"))) == (["a.md"], [], added)
