"""Near-duplicates and noise do not take the answer's place."""

import base64
import json
import random

import pytest

from sheaf import v1
from tests.support.folders import text_of
from tests.support.measures import passages_of, paths_of

QUESTION = "How do I reset my password?"
ARTICLE = "# Signing in\n\nTo reset a password, open Settings and choose Security. A link arrives by mail.\n"
TICKETS = {
    f"tickets/{n}.md": f"# Ticket {4000 + n}\n\n{QUESTION} Account {n * 37}.\n\nStatus: {('open', 'closed')[n % 2]}\n"
    for n in range(300)
}
ENCODED = base64.b64encode(random.Random(1).randbytes(6000)).decode()
NOISE = {
    "picture": (f"![map](data:image/png;base64,{ENCODED})", ENCODED[100:130]),
    "html comment": ("<!-- zeppelin: check the otter figures with the warden -->", "zeppelin"),
    "obsidian comment": ("%% zeppelin: check the otter figures with the warden %%", "zeppelin"),
}


@pytest.fixture(scope="module")
def helpdesk(fresh):
    sheaf = fresh()
    sheaf.write({"kb/signing-in.md": ARTICLE} | TICKETS)
    return sheaf


def test_an_article_is_not_crowded_out_by_tickets(helpdesk):
    paths = paths_of([helpdesk.batch(QUESTION)])
    assert "kb/signing-in.md" in paths
    assert len(paths) <= 3
    assert "open Settings" in helpdesk.batch(QUESTION, format=v1.FORMAT_PROMPT, max_tokens=150).prompt


def test_a_walk_still_gives_every_near_duplicate_once(helpdesk):
    assert sorted(paths_of(helpdesk.walk(QUESTION, max_docs=100, quiet=True))) == sorted(
        ["kb/signing-in.md", *TICKETS]
    )


def test_a_near_duplicate_that_is_asked_for_comes_first(helpdesk):
    assert helpdesk.find("reset password ticket 4217")[0] == "tickets/217.md"


@pytest.mark.parametrize("kind", NOISE)
@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_noise_costs_no_budget_and_can_still_be_searched_and_read(sheaf, kind, gap):
    noise, literal = NOISE[kind]
    sentences = ["The otter lives by the weir.", "Otter cubs swim in May."]
    sheaf.write({"a.md": (text := gap.join([sentences[0], noise, sentences[1]]))})
    assert [p.text for p in passages_of(sheaf.batch("otter"))] == sentences
    assert len(sheaf.call("SearchText", query=literal).matches) == 1
    assert text_of(sheaf, "a.md", max_chars=20_000) == text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Write %% to print a percent sign.", "In batch files use %%i as the counter."),
        ("A comment opens with <!-- in a page.", "```mermaid\nA --> B\n```"),
    ],
)
def test_a_stray_comment_mark_hides_nothing(sheaf, before, after):
    sheaf.write({"a.md": f"{before}\n\n## Limits\n\nThe quota is forty gigabytes.\n\n{after}\n"})
    assert sheaf.find("quota") == ["a.md"]


@pytest.mark.parametrize(("opener", "closer"), [("<!--", "-->"), ("%%", "%%")])
def test_a_comment_may_take_several_paragraphs(sheaf, opener, closer):
    sheaf.write({"a.md": f"An otter.\n\n{opener}\nA zeppelin.\n\nAnother zeppelin.\n{closer}\n\nA heron.\n"})
    assert (sheaf.find("zeppelin"), sheaf.find("heron")) == ([], ["a.md"])


def test_source_comes_before_what_was_generated_from_it(sheaf):
    source = "// Renews the session.\nfunction refreshToken(session) {\n  return post('/auth', session);\n}\n"
    lock = {"packages": {f"refresh-token-{n}": {"name": "refresh token"} for n in range(200)}}
    sheaf.write(
        {
            "src/auth.js": source,
            "app.min.js": "function refreshToken(t){return refresh(t.token)};" * 400,
            "package-lock.json": json.dumps(lock, indent=1),
        }
    )
    first, *generated = sheaf.batch("refresh token").documents
    assert (first.path, [p.text for p in first.passages]) == ("src/auth.js", [source.strip()])
    assert sum(len(p.text) for document in generated for p in document.passages) <= 120
    assert len(paths_of(sheaf.walk("refresh token"))) == 3
