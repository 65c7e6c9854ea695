"""Path patterns, `any_tags`, and the metadata of a write."""

import pytest

from sheaf import v1
from tests.support.harness import error_of
from tests.support.measures import paths_of

FILES = {
    "a.md": "An otter. #river",
    "docs/b.md": "An otter. #sea/north",
    "docs/c.txt": "An otter.",
    "docs/drafts/d.md": "An otter. #river #draft",
    "회의/e.md": "An otter.",
}


@pytest.fixture(scope="module")
def folder(fresh):
    sheaf = fresh()
    sheaf.write(FILES)
    return sheaf


def selected(sheaf, **fields):
    """The paths that pass, which every RPC must agree on."""
    given = {"filter": v1.Filter(**fields)}
    found = sorted(sheaf.find("otter", **given))
    assert sorted(paths_of(sheaf.walk("otter", **given))) == found
    assert paths_of(sheaf.walk(scope=v1.SCOPE_ALL, **given)) == found
    assert [match.path for match in sheaf.call("SearchText", query="otter", **given).matches] == found
    assert [
        d.path for d in sheaf.call("GetStatus", view=v1.STATUS_VIEW_DOCUMENTS, **given).documents
    ] == found
    return found


def write(sheaf, text, **metadata):
    document = v1.DocumentWrite(path="a.md", content=text.encode(), metadata=metadata)
    return sheaf.call("WriteDocuments", writes=[document]).results[0]


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"paths": ["*.txt"]}, ["docs/c.txt"]),
        ({"paths": ["/*.md"]}, ["a.md"]),
        ({"paths": ["docs/", "!drafts/"]}, ["docs/b.md", "docs/c.txt"]),
        ({"paths": ["!docs/"]}, ["a.md", "회의/e.md"]),
        ({"paths": ["docs/**/*.md", "회의"]}, ["docs/b.md", "docs/drafts/d.md", "회의/e.md"]),
        ({"paths": ["*.pdf"]}, []),
        ({"paths": ["#docs/"]}, []),
        ({"paths": ["."]}, list(FILES)),
        ({"any_tags": ["SEA", "draft"]}, ["docs/b.md", "docs/drafts/d.md"]),
        ({"any_tags": ["sea", "draft"], "tags": ["river"]}, ["docs/drafts/d.md"]),
        ({"any_tags": ["river"], "paths": ["*.md"], "path_prefix": "docs/"}, ["docs/drafts/d.md"]),
    ],
)
def test_a_filter_selects(folder, fields, wanted):
    assert selected(folder, **fields) == wanted


@pytest.mark.parametrize("field", ["paths", "any_tags"])
def test_over_a_hundred_are_refused(folder, field):
    assert field in error_of(folder.find, "otter", filter=v1.Filter(**{field: ["a"] * 101})).message


def test_an_empty_pattern_is_refused(folder):
    assert "empty pattern" in error_of(folder.find, "otter", filter=v1.Filter(paths=[""])).message


def test_metadata_is_filtered_like_front_matter_and_wins_over_it(sheaf):
    write(sheaf, "---\nteam: red\nyear: 2026\n---\nAn otter.", team="Blue", tenant="acme")
    assert selected(sheaf, fields={"team": "blue", "tenant": "acme", "year": "2026"}) == ["a.md"]
    assert selected(sheaf, fields={"team": "red"}) == []


def test_metadata_alone_is_an_update_and_replaces_the_last(sheaf):
    outcomes = [write(sheaf, "An otter.", team=team).outcome for team in ("red", "red", "blue")]
    assert outcomes == [v1.OUTCOME_CREATED, v1.OUTCOME_UNCHANGED, v1.OUTCOME_UPDATED]
    assert [selected(sheaf, fields={"team": team}) for team in ("red", "blue")] == [[], ["a.md"]]
    write(sheaf, "An otter.")
    assert selected(sheaf, fields={"team": "blue"}) == []


def test_too_much_metadata_rejects_that_write_and_keeps_the_old(sheaf):
    write(sheaf, "An otter.", team="red")
    result = write(sheaf, "A heron.", team="x" * 20_000)
    assert (result.reason, "metadata" in result.message) == ("LIMIT_EXCEEDED", True)
    assert selected(sheaf, fields={"team": "red"}) == ["a.md"]
