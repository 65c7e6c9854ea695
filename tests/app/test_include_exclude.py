"""`--include` and `--exclude`."""

import json

import pytest

from sheaf_app.folder.scanner import Scanner
from tests.support.folders import listing, mirror_of
from tests.support.harness import reason_of
from tests.support.processes import Command, write_folder

SEEN = ["a.md", "docs/B.md", "docs/deep/c.txt", "x/docs/d.md", "é.txt"]
HIDDEN = [
    ".env",
    ".git/a.md",
    ".github/.token",
    ".github/a.md",
    ".github/ci/run.yml",
    ".obsidian/a.md",
    "x/.env",
]


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "vault", dict.fromkeys(SEEN + HIDDEN, "otter"))


def scan(folder, include=(), exclude=()):
    return Scanner(folder, include, exclude, folder.parent / "data").scan()


@pytest.mark.parametrize(
    ("include", "taken"),
    [
        (["**"], SEEN),
        (["*.md"], ["a.md", "docs/B.md", "x/docs/d.md"]),
        (["docs"], ["docs/B.md", "docs/deep/c.txt", "x/docs/d.md"]),
        (["/docs/"], ["docs/B.md", "docs/deep/c.txt"]),
        (["./docs"], ["docs/B.md", "docs/deep/c.txt"]),
        (["docs/**/"], ["docs/B.md", "docs/deep/c.txt"]),
        (["docs/*"], ["docs/B.md", "docs/deep/c.txt"]),
        (["docs/**", "!*.txt"], ["docs/B.md"]),
        (["?.txt"], ["docs/deep/c.txt", "é.txt"]),
        (["[[:upper:]]*"], ["docs/B.md"]),
        ([".github/**"], [".github/a.md", ".github/ci/run.yml"]),
        ([".github"], [".github/a.md", ".github/ci/run.yml"]),
        ([".github/**/*.yml", "/*.md"], [".github/ci/run.yml", "a.md"]),
        ([".github/**/*.yml", "a.md"], [".github/ci/run.yml", "a.md"]),
        ([".github/**", "!ci/"], [".github/a.md"]),
        ([".github/.token"], [".github/.token"]),
        ([".env"], [".env", "x/.env"]),
        ([".git*/*.md"], [".github/a.md"]),
        (["*env", "?env", "[.]env"], []),
    ],
)
def test_include_takes_what_it_names_and_nothing_else_that_is_hidden(folder, include, taken):
    assert sorted(scan(folder, include).files) == taken


def test_what_is_hidden_can_still_be_excluded_or_ignored(folder):
    write_folder(folder, {".github/.gitignore": "a.md", ".github/b.md": ""})
    assert list(scan(folder, [".github/**"], ["ci/"]).files) == [".github/b.md"]


def test_a_link_reaches_a_hidden_file_only_if_that_is_named(folder):
    (folder / "link.txt").symlink_to(".env")
    assert "link.txt" not in scan(folder, ["*.txt", ".github"]).files
    assert "link.txt" in scan(folder, ["*.txt", ".env"]).files


@pytest.mark.parametrize("pattern", ["!", "a\\", "[a", "[[:no:]]"])
def test_a_pattern_that_cannot_match_is_refused(folder, pattern):
    assert reason_of(scan, folder, [pattern]) == "INVALID_ARGUMENT"


def test_saving_an_ignore_file_that_is_indexed_applies_it(sheaf, folder):
    mirror = mirror_of(sheaf, write_folder(folder, {".gitignore": ""}), include=[".gitignore", "/a.md"])
    mirror.sync()
    write_folder(folder, {".gitignore": "a.md"})
    mirror.sync_saved([str(folder / ".gitignore")])
    assert list(listing(sheaf)) == [".gitignore"]


def test_a_pattern_that_matches_nothing_says_so(tmp_path, folder):
    command = Command(tmp_path / "data")
    patterns = ("--include", ".github/**", "--include", "*.rst", "--exclude", "ci", "--exclude", "\x1b[31m]")
    reply = json.loads(command.run("index", folder, "--json", *patterns).stdout)
    assert reply["created"] == 1
    assert reply["unmatched_patterns"] == [
        {"option": "include", "pattern": "*.rst"},
        {"option": "exclude", "pattern": "\x1b[31m]"},
    ]
    for words in (["index", folder], ["search", "otter", "--from", folder]):
        said = command.run(*words, *patterns).stderr
        assert "include pattern '*.rst' matches nothing" in said
        assert (said.count("matches nothing"), "\x1b" in said) == (2, False)
