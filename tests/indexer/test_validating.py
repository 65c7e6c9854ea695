import pytest

from sheaf import v1
from sheaf_indexer.browse import validation
from tests.support.folders import issues_of

GUIDE = '# Set up: step 1\n\n## Notes\n\n## Notes\n\n## 설치 방법\n\n## Named {#own}\n\n<a id="spot"></a>\n'


@pytest.mark.parametrize(
    "text",
    [
        "`[[Gone]]` and ``[a](gone.md)``",
        "```\n[[Gone]]\n```",
        "- item\n\n  ~~~\n  [a](gone.md)\n  ~~~",
        "    [[Gone]]",
        "$[[1, 2]]$\n\n$$\nf[x](y)\n$$",
        "<!-- [a](gone.md) -->",
        "\\[[Gone]]",
        "[a](https://example.test/x) [b](mailto:a@example.test) <b@example.test> [c](//example.test)",
        "[a](g.md#set-up-step-1) [b](g.md#notes-1) [c](g.md#설치-방법) [d](g.md#own) [e](g.md#spot) [f](#)",
        "[[g#Set up step 1]] [[g#Set up: step 1#Notes]] [a](g.md#설치%20방법)",
        "[a](src/run.py#L3) [b](src)",
    ],
)
def test_what_is_sound_or_stands_in_code_is_no_issue(sheaf, text):
    sheaf.write({"a.md": f"{text}\n\n[[Control]]\n", "g.md": GUIDE, "src/run.py": "pass"})
    assert issues_of(sheaf) == [("a.md", text.count("\n") + 3, "BROKEN_WIKILINK")]


def test_a_link_that_cannot_be_checked_is_a_warning(sheaf):
    sheaf.write({"a.md": "[a](../outside.md) [b](.github/ci.yml)"})
    reply = sheaf.call("Validate", view=v1.VALIDATE_VIEW_WARNINGS)
    assert reply.ok
    assert [warning.code for warning in reply.warnings] == ["UNCHECKED_LINK"] * 2


@pytest.mark.parametrize("count", [250, 777])
def test_pages_give_each_issue_once_from_one_run(sheaf, count, monkeypatch):
    runs, whole_run = [], validation._whole_run
    monkeypatch.setattr(validation, "_whole_run", lambda *given: runs.append(1) or whole_run(*given))
    sheaf.write({"a.md": "[[gone]]\n" * count})
    assert [line for _, line, _ in issues_of(sheaf, page_size=70)] == list(range(1, count + 1))
    assert len(runs) == 1


def test_a_run_stops_at_ten_thousand_issues(sheaf):
    sheaf.write({"a.md": "[[gone]]\n" * 10_001})
    reply = sheaf.call("Validate")
    assert (reply.issue_count, reply.scan.complete) == (10_000, False)


def test_a_long_run_has_checkpoints_within_one_document(sheaf, monkeypatch):
    steps = []
    monkeypatch.setattr(validation, "checkpoint", lambda: steps.append(1))
    sheaf.write({"a.md": "[[a]]\n" * 50})
    assert sheaf.call("Validate").ok
    assert len(steps) >= 50
