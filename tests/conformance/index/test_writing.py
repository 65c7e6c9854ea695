"""Writes, their outcomes, and collections."""

from tests.support.harness import reason_of


def test_a_document_of_8_mib_is_searchable_to_its_end(sheaf):
    sheaf.write({"a.txt": ("x" * 63 + "\n") * ((1 << 17) - 1) + "otter".ljust(64)})
    passages = sheaf.batch("otter").documents[0].passages
    assert passages[-1].text.endswith("otter")
    assert passages[-1].end_line == 1 << 17


def test_similar_paths_are_separate_documents(sheaf):
    paths = ["tea list.md", "tea-list.md", "tea_list.md", "Tea-List.md", "é.md", "e\u0301.md", "a" * 1024]
    sheaf.write(dict.fromkeys(paths, "otter"))
    assert sorted(sheaf.find("otter")) == sorted(paths)


def test_collections_are_isolated_listed_and_deleted(sheaf, fresh):
    other = fresh()
    sheaf.write({"a.md": "otter", "b.md": "otter"})
    other.write({"a.md": "heron"})
    assert (sheaf.find("heron"), other.find("otter")) == ([], [])
    counts, cursor = {}, ""
    while not counts or cursor:
        page = sheaf.call("ListCollections", collection="", page_size=50, cursor=cursor)
        counts |= {collection.name: collection.document_count for collection in page.collections}
        cursor = page.next_cursor
    assert (counts[sheaf.collection], counts[other.collection]) == (2, 1)
    sheaf.call("DeleteCollection")
    assert (
        reason_of(sheaf.find, "otter") == reason_of(sheaf.call, "DeleteCollection") == "COLLECTION_NOT_FOUND"
    )
    assert other.find("heron") == ["a.md"]


def test_two_indexers_on_one_data_directory_see_each_others_writes(start, tmp_path):
    with start(tmp_path) as one, start(tmp_path) as two:
        for number in range(20):
            writer, reader = (one, two) if number % 2 else (two, one)
            writer.write({f"{number}.md": "otter", f"{number - 3}.md": None})
            assert set(reader.find("otter")) == {f"{n}.md" for n in range(max(number - 2, 0), number + 1)}
