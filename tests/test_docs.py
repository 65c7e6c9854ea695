"""The manual names everything that the product has, and its examples run."""

import argparse
import re
import shlex
import shutil

import pytest

from sheaf.errors import Reason
from sheaf.telemetry import metrics
from sheaf_app.cli.main import build_parser
from tests.support.processes import ROOT, Command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def command_names(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield name
                yield from command_names(inner)


@pytest.fixture
def in_a_clone(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return Command(tmp_path / "data")


def test_every_reason_metric_and_command_is_named():
    names = [*Reason, *(metric.name for metric in metrics.ALL), *command_names(build_parser())]
    assert [name for name in names if not re.search(rf"(`|sheaf |session |user ){name}\b", MANUAL)] == []


def test_every_link_and_named_test_exists():
    linked = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    named = [ROOT / path for path in re.findall(r"`(tests/[\w/.]*)`", MANUAL)]
    assert [path for path in linked + named if not path.exists()] == []


@pytest.mark.parametrize(
    "page", ["collecting", "questions", "models", "folders", "sessions", "users", "data"]
)
def test_the_commands_of_a_page_run_in_order(in_a_clone, page):
    lines = [
        line
        for block in blocks(f"docs/{page}.md", "sh")
        for line in block.split("\n")
        if line.startswith("sheaf ")
    ]
    assert lines
    for line in lines:
        assert in_a_clone.run(*shlex.split(line)[1:]).stdout, line


def test_the_readme_shows_what_its_command_prints(in_a_clone):
    (line,) = [block for block in blocks("README.md", "sh") if block.startswith("sheaf ")]
    assert in_a_clone.run(*shlex.split(line)[1:]).stdout.strip() == blocks("README.md", "text")[0].strip()


def test_the_readmes_python_runs(in_a_clone, monkeypatch, capsys):
    monkeypatch.chdir(in_a_clone.data_dir.parent)
    monkeypatch.setenv("SHEAF_DATA_DIR", str(in_a_clone.data_dir))
    exec(blocks("README.md", "python")[0], {})
    assert "every 90 days" in capsys.readouterr().out
