import tracemalloc

import pytest

from sheaf import v1
from sheaf_indexer.extract.pipeline import parse
from tests.support.folders import issues_of, listing, warnings_of
from tests.support.texts import HOSTILE


def head_of(sheaf, text, path="a.md"):
    sheaf.write({path: text})
    return listing(sheaf)[path]


@pytest.mark.parametrize(
    "typed",
    [
        "tags: [clay, kiln]",
        "tags:\n  - clay\n  - kiln",
        "tags:\n- clay\n-\n- kiln",
        "tags: clay, kiln",
        "tags: clay kiln",
        "Tags: [clay, kiln, Clay]",
        "TAG: '#clay #kiln'",
        "tags: #clay #kiln",
        "tags: [#clay, #kiln]",
        "tags:\r\n  - #clay # wet\r\n  - #kiln",
        "base: &both [clay, kiln]\ntags: *both",
        "tags: [clay, kiln] #to sort",
        "tags: # to sort\n  - clay # wet\n  - kiln",
    ],
)
def test_tags_as_people_type_them(sheaf, typed):
    assert head_of(sheaf, f"---\n{typed}\n---\nglaze\n").tags == ["clay", "kiln"]
    assert sheaf.find("glaze", filter=v1.Filter(tags=["KILN"])) == ["a.md"]
    assert warnings_of(sheaf) == []


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("kind: 1.10", "1.10"),
        ("kind: no", "no"),
        ("Kind: 2026-03-12", "2026-03-12"),
        ("kind: 2026-13-45", "2026-13-45"),
        ("kind: [plan, 7]", "7"),
        ("kind: >\n  two\n  words", "two words"),
        ("kind: !custom plan", "plan"),
        ("? [a, b]\n: c\nempty:\nnested: {a: [1]}\nkind: plan", "plan"),
    ],
)
def test_values_of_any_type_filter_as_typed(sheaf, typed, value):
    sheaf.write({"a.md": f"---\n{typed}\n---\nglaze\n", "b.md": "---\nkind: other\n---\nglaze\n"})
    assert sheaf.find("glaze", filter=v1.Filter(fields={"kind": value})) == ["a.md"]


@pytest.mark.parametrize(
    "broken", ["title: plan: phase two", "title: [open", 'title: "open', "title: a\n\tkind: b", "title: *x"]
)
def test_broken_front_matter_is_named_and_costs_no_text(sheaf, broken):
    sheaf.write({"a.md": f"---\n{broken}\ntags: [clay]\n---\notter\n"})
    assert [passage.text for passage in sheaf.batch("otter").documents[0].passages] == ["otter"]
    assert listing(sheaf)["a.md"].tags == ["clay"]
    assert warnings_of(sheaf) == [("a.md", "FRONT_MATTER")]
    assert [(path, code) for path, _, code in issues_of(sheaf)] == [("a.md", "FRONT_MATTER")]


@pytest.mark.parametrize(
    "text", ["---\nheron, after a rule that never closes\n", "---\nA heron.\n\n---\nb\n"]
)
def test_an_opening_rule_is_not_front_matter(sheaf, text):
    sheaf.write({"b.md": text})
    assert "heron" in sheaf.batch("heron", format=v1.FORMAT_PROMPT).prompt
    assert warnings_of(sheaf) == []


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("---\nTitle: 2026\n---\n# Heading\n", "2026"),
        ("---\ntitle:\n---\n# *The* `kiln`\n", "The kiln"),
        ('+++\ntitle = "Kiln"\n+++\n', "Kiln"),
        ("Kiln\n====\n", "Kiln"),
        ("~~~sh\n# a comment\n~~~\n", "my note"),
    ],
)
def test_a_title_comes_from_front_matter_a_heading_or_the_name(sheaf, text, title):
    assert head_of(sheaf, text, "x/my note.mdx").title == title


@pytest.mark.parametrize("tag", ["हिन्दी", "ห้องสมุด", "🧭trip", "2026-plan"])
def test_an_inline_tag_is_whole_in_any_script_after_any_space(sheaf, tag):
    text = f"See #{tag}.\u00a0#b\u3000#c"
    assert head_of(sheaf, text).tags == [tag, "b", "c"]


def test_inline_tags_stand_in_prose_only(sheaf):
    text = (
        "#clay and #a/b_c, #회의. Not #12, a#b, `#code`, [#link](x) or http://x.test/#frag\n\n    #indented\n"
    )
    assert head_of(sheaf, text).tags == ["clay", "a/b_c", "회의"]


@pytest.mark.parametrize(
    "tag", ["2024-01-05", "2024/01", "1_000", "★star", "★", "done✓", "❤️", "y1984", "e2e", "facade"]
)
def test_a_tag_needs_only_one_character_that_is_no_digit(sheaf, tag):
    assert head_of(sheaf, f"Filed under #{tag}, at last.").tags == [tag]


@pytest.mark.parametrize(
    "text",
    [
        "In #1984, see #12, #13. and #14's fix",
        "Issues #12-#15, #12/#13, #12–#15 and #1→#2",
        "Paint it #000000, #ff0000 or #1A2B3C80",
        "# Heading #\n\n## Plan { #plan-b }\n\nText\n{: .wide #x }",
        "Marks #- #--- #/ #_ #+ #️⃣ #-1",
    ],
)
def test_numbers_colours_and_ids_are_no_tags(sheaf, text):
    assert head_of(sheaf, text).tags == []


@pytest.mark.parametrize("kind", ["alias", "nesting"])
def test_front_matter_cannot_multiply_in_memory(kind):
    content = HOSTILE[kind].encode()
    tracemalloc.start()
    try:
        parse("a.md", content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (2 << 20) + 20 * len(content)
