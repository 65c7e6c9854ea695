"""`validate` raises no false alarm on what GitHub and site generators publish, and still finds what is broken."""

import pytest

from sheaf import v1
from sheaf_indexer.browse.anchors import Anchors
from sheaf_indexer.extract.pipeline import parse
from sheaf_indexer.model.document import Outline

SITE = {
    "README.md": "",
    "guide/other.md": "# Other",
    "guide/02-steps.md": "",
    "guide/api/index.md": "",
    "guide/pic.svg": "<svg/>",
    "posts/a.md": "---\npermalink: /2026/hello/\n---\n",
}


def verdicts(sheaf, files):
    sheaf.write(files)
    warnings = sheaf.call("Validate", view=v1.VALIDATE_VIEW_WARNINGS).warnings
    unchecked = [warning.code for warning in warnings if warning.code == "UNCHECKED_LINK"]
    return [issue.code for issue in sheaf.call("Validate").issues] + unchecked


@pytest.mark.parametrize(
    ("text", "fragments"),
    [
        ("## Plan { #plan-b }", "plan-b plan plan--plan-b-"),
        ("## Plan {: #x }", "x plan"),
        ('Plan {.wide #x data-label="A b"}\n----', "x plan"),
        ('## Plan { id="x" } ##', "x plan"),
        ("## Plan {#__init__}", "__init__"),
        ("## Plan {/*a-_b_-c*/}\n\n## Next {/* #d */}", "a-_b_-c d plan next"),
        ("Text\n{: #x }\n\n[span]{#y} and [](){ #z }\n\n::: {#w}\n:::", "x y z w"),
        ("```{#code .py}\npass\n```", "code"),
        ("(label)=\n# Plan", "label"),
        ("<h2 id=\"x\">Big <em>plan</em> &amp; more</h2>\n\n<A NAME='y z'></A>", "x big-plan--more y%20z"),
        ('<div\n  id="x">\n## Inside {#y}\n</div>', "x y inside"),
        ("## Plan <small>new</small>\n\n## <img src=a.png> Logo", "plan-new -logo logo"),
        ("## Build ![passing](https://example.test/a.svg)", "build- build"),
        (
            "## 🚀 Launch\n\n## ⚠️ Risks\n\n## :tada: Done",
            "-launch launch 🚀-launch %EF%B8%8F-risks tada-done done",
        ),
        ("## Salt, Oil & Rice", "salt-oil--rice salt-oil-rice user-content-salt-oil--rice"),
        ("## Crème brûlée™", "crème-brûlée creme-bruleetm"),
        ("## Notes\n\n## Notes\n\n## 설치", "notes-1 notes_1 _1"),
        ("## 1. What's in v2.0?", "1-whats-in-v20 _1-what-s-in-v2-0 whats-in-v2.0 whats-in-v20"),
        ("Text[^a]\n\n[^a]: Aside", "fn:a fnref:a fn:1 fn1 fnref1 user-content-fn-a footnote-1 footnotes"),
        ("a\nb\nc\n\n## Plan", "L3 L1-L3 L1C1-L2C1 :~:text=b plan:~:text=b"),
    ],
)
def test_an_anchor_that_some_renderer_makes_is_sound(sheaf, text, fragments):
    links = " ".join(f"[a](T.md?plain=1#{fragment})" for fragment in [*fragments.split(), "control"])
    assert verdicts(sheaf, {"T.md": text, "a.md": links}) == ["BROKEN_ANCHOR"]
    assert "#control" in sheaf.call("Validate").issues[0].message


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("## PreBind", "pre-bind"),
        ("## Test Plan", "plan"),
        ("## Notes", "notes-1"),
        ("## Notes", "notes_1"),
        ("`{#x}`\n\n```\n<a id=x>\n## x\n```", "x"),
        ('<!--\n<a id="x"></a>\n## x\n-->', "x"),
        ("Text[^a]\n\n[^a]: Aside", "fn:b"),
        ("Text", "fn1"),
    ],
)
def test_an_anchor_that_none_makes_is_broken(sheaf, text, fragment):
    assert verdicts(sheaf, {"T.md": f"{text}\n\n[a](#{fragment})"}) == ["BROKEN_ANCHOR"]


@pytest.mark.parametrize(
    "text",
    [
        "[a](other.html#other)",
        "[a](api/index.html)",
        "[a](../other/)",
        "[a](steps)",
        "![a](../pic.svg)",
        "![a](/img/logo.png)",
        "[a](/tags/otter/)",
        "[a](/docs/guide/other.html)",
        "[a](/2026/hello/)",
        "[a]({{site.baseurl}}/gone.md)",
        "[a](<{% link gone.md %}>)",
        "[a](@site/static/a.pdf)",
        "[[_TOC_]]",
        "[a](#table-of-contents)",
        "[a](#__tabbed_1_2)",
        "::: otter.Client\n\n[a](#otter.Client.swim)",
        '--8<-- "part.md"\n\n[a](#part)',
        "{% include part.md %}\n\n[a](#part)",
        "## {{ product }} setup\n\n[a](#otter-setup)",
        '<Recipes titleId="examples">\n\n[a](#examples)',
    ],
)
def test_what_a_site_generator_may_supply_is_a_warning(sheaf, text):
    assert verdicts(sheaf, SITE | {"guide/page.md": text}) == ["UNCHECKED_LINK"]


@pytest.mark.parametrize(
    "link", ["gone.html", "../gone/", "gone.png", "/guide/gone.md", "/guide/gone/", "../other.md"]
)
def test_what_has_no_source_is_broken(sheaf, link):
    assert verdicts(sheaf, SITE | {"guide/page.md": f"[a]({link})"}) == ["BROKEN_LINK"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("[[1]](https://example.test/a_(b)) [[2]](#top)", []),
        ("[[1]][Paper]\n\n[paper]: https://example.test", []),
        ("[[1]](gone.md)", ["BROKEN_LINK"]),
        ("[[Gone]](2020) [[Gone]][^a]\n\n[^a]: Aside", ["BROKEN_WIKILINK"] * 2),
    ],
)
def test_brackets_in_the_text_of_a_link_make_no_wikilink(sheaf, text, found):
    assert verdicts(sheaf, {"a.md": text}) == found


def test_an_attribute_list_is_no_part_of_a_title():
    assert parse("a.md", b"# Plan { #plan-b .wide }").metadata.title == "Plan"
    assert parse("a.md", b"# The set {a, b}").metadata.title == "The set {a, b}"


def test_an_outline_from_the_first_parser_still_serves():
    anchors = Anchors(Outline.from_bytes(b'[[["b.md",false,1]],["Salt, Oil & Rice"],["own"]]'))
    assert [fragment in anchors for fragment in ("salt-oil-rice", "own", "gone")] == [True, True, False]
