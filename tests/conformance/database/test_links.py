import random
from unicodedata import normalize

import pytest

from tests.support.folders import issues_of, listing, text_of

VAULT = {
    "work/Kiln.md": "---\naliases: [Oven]\n---\n# Firing\n\nCone six. ^cone\n",
    "work/v1.2 plan.md": "plan",
    "docs/README.md": "docs",
}


def linked(sheaf):
    return {path: item.backlinks_count for path, item in listing(sheaf).items() if item.backlinks_count}


@pytest.mark.parametrize(
    ("link", "target"),
    [
        *(
            (link, "work/Kiln.md")
            for link in (
                *("[[Kiln]]", "[[kiln|the oven]]", "[[Kiln#Firing]]", "[[Kiln#^cone]]", "![[Kiln]]"),
                *("[[work/Kiln.md]]", "[[../work/Kiln]]", "[[Oven]]", "| a |\n|---|\n| [[Kiln\\|k]] |"),
                *("[k](../work/Kiln.md#firing)", "[k](/work/Kiln.md)", "[k][r]\n\n[r]: ../work/Kiln.md"),
                '---\nup: "[[Kiln]]"\n---',
            )
        ),
        ("[[v1.2 plan]]", "work/v1.2 plan.md"),
        ("[p](../work/v1.2%20plan.md)", "work/v1.2 plan.md"),
        ("[p](<../work/v1.2 plan.md>)", "work/v1.2 plan.md"),
        ("From $5, see [[Kiln]], to $9.", "work/Kiln.md"),
        ("[d](../docs/)", "docs/README.md"),
    ],
)
def test_each_form_of_link_finds_its_file(sheaf, link, target):
    sheaf.write({**VAULT, "inbox/home.md": link + "\n"})
    assert linked(sheaf) == {target: 1}
    assert issues_of(sheaf) == []


def test_a_shared_name_goes_to_the_nearest_file_as_files_come_and_go(sheaf):
    sheaf.write({"a/home.md": "[[plan]] [[plan]] [[home]]"})
    assert linked(sheaf) == {}
    steps = [
        ({"alias.md": "---\nalias: plan\n---\n"}, "alias.md"),
        ({"x/y/plan.md": "far"}, "x/y/plan.md"),
        ({"z/plan.md": "shallower"}, "z/plan.md"),
        ({"a/plan.md": "beside"}, "a/plan.md"),
        ({"a/plan.md": None, "z/plan.md": None}, "x/y/plan.md"),
        ({"x/y/plan.md": None}, "alias.md"),
    ]
    for change, target in steps:
        sheaf.write(change)
        assert linked(sheaf) == {target: 1}
    sheaf.write({"a/home.md": None})
    assert linked(sheaf) == {}


def test_a_sites_absolute_links_start_at_a_folder_above_the_page(sheaf):
    pages = {"site/content/guide/setup.md": "# Install", "site/content/api/index.md": "", "other/faq.md": ""}
    sheaf.write(pages | {"site/content/blog/a.md": "[a](/guide/setup#install) [b](/api/)\n[c](/faq)"})
    assert linked(sheaf) == {"site/content/guide/setup.md": 1, "site/content/api/index.md": 1}
    assert issues_of(sheaf) == [("site/content/blog/a.md", 2, "BROKEN_LINK")]


def test_a_cached_batch_learns_of_a_new_backlink(sheaf):
    sheaf.write({"kiln.md": "Cone six."})
    assert sheaf.batch("cone").documents[0].backlinks == []
    sheaf.write({"home.md": "[[kiln]]"})
    (document,) = sheaf.batch("cone").documents
    assert (document.backlinks, document.backlinks_count) == (["home.md"], 1)


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_either_unicode_spelling_finds_reads_and_links(sheaf, stored, typed):
    word, asked = normalize(stored, "회의록"), normalize(typed, "회의록")
    sheaf.write({f"{word}.md": f"# {word}\n", "home.md": f"[[{asked}#{asked}]] [a]({asked}.md)"})
    assert f"{word}.md" in sheaf.find(asked)
    assert text_of(sheaf, f"{asked}.md") == f"# {word}\n"
    assert linked(sheaf) == {f"{word}.md": 1}
    assert issues_of(sheaf) == []


def test_a_link_prefers_the_exact_spelling_among_similar_names(sheaf):
    names = ["tea list.md", "tea-list.md", "tea_list.md", "Tea-List.md"]
    sheaf.write({name: name for name in names} | {"home.md": "[[tea-list]] [[Tea-List]]"})
    assert [text_of(sheaf, name) for name in names] == names
    assert linked(sheaf) == {"tea-list.md": 1, "Tea-List.md": 1}


@pytest.mark.parametrize("seed", range(4))
def test_links_among_many_namesakes_resolve_as_in_a_new_collection(fresh, seed):
    chance, sheaf, held = random.Random(seed), fresh(), {}

    def folder():
        return "".join(f"{name}/" for name in chance.choices("abc", k=chance.randrange(4)))

    def link():
        target = chance.choice(["", "", "./", "../", "/"]) + chance.choice(["", folder()])
        return chance.choice(
            [f"[[{target}index]]", f"[x]({target}index.md)", f"[x]({target}README.md)", f"[x]({target})"]
        )

    def resolved(harness):
        with harness.services.engine.database.read() as transaction:
            return sorted(
                transaction.run(
                    "SELECT s.path, l.target, l.wiki, t.path FROM links l JOIN collections c ON c.id = l.collection"
                    " JOIN files s ON s.collection = c.id AND s.id = l.file"
                    " JOIN files t ON t.collection = c.id AND t.id = l.resolved WHERE c.name = ?",
                    harness.collection.encode(),
                )
            )

    for step in range(60):
        path = folder() + chance.choice(["index.md", "index.md", "README.md", "page.md"])
        changes = {path: " ".join(link() for _ in range(4))}
        if step % 4 == 3:
            changes[chance.choice(sorted(held))] = None
        sheaf.write(changes)
        held = {path: text for path, text in (held | changes).items() if text}
        if step % 10 == 9:
            (anew := fresh()).write(held)
            assert resolved(sheaf) == resolved(anew) != []
