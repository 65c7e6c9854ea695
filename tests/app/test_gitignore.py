"""Ignore files leave out what they do in Git, which is asked for the answer."""

import os
import random
import subprocess
from itertools import product

import pytest

from sheaf_app.folder.scanner import Scanner
from tests.support.processes import write_folder

FOLDERS = ["", "docs/", "docs/sub/", "sub/", "sub/docs/", "sub/a/b/", "B x/"]
NAMES = [
    "a.md",
    "B.md",
    "ab",
    "b.txt",
    "1.md",
    "a b",
    "a ",
    " a",
    "#a",
    "!a",
    "[a]",
    "a*",
    "]",
    "-",
    "a\\",
    "é.md",
]
FILES = [folder + name for folder, name in product(FOLDERS, NAMES)]
PARTS = [
    *("*", "*", "**", "**", "***", "docs", "sub", "a", "b", "B x", "*.md", "a*", "*b*", "?", "?.md", "??.md"),
    *(
        "a.md",
        "é*",
        "*a*.*",
        "**.md",
        "a\\ ",
        " a",
        "\\#a",
        "#a",
        "\\!a",
        "\\[a]",
        "a\\*",
        "a\\\\",
        "a\\",
        "\\a?",
    ),
    *(
        "[ab]*",
        "[!a]*",
        "[^a-z]*",
        "[]]",
        "[!]]",
        "[a-]",
        "[b-a]*",
        "[\\]]",
        "[+-\\-]",
        "[a",
        "[[]a]",
        "[a/]b",
    ),
    *("[[:upper:]]*", "[![:alpha:]]*", "[[:digit:][:punct:]]*", "a[[:space:]]*", "[[:no:]]*", "[[:a]*", ""),
]
CASES = [
    "*\n!*/\n!*.md\n",
    "docs/**/",
    "[[:upper:]]*.md",
    "docs/\n!docs/a.md",
    "docs/*\n!docs/sub",
    "docs/**\n!docs/a.md",
    "\ufeffa.md\r\nab  \r\na\\ \r\nb.txt\t\r\n",
    "ab\x0cb.txt\nab\rb.txt\n",
    b"# caf\xe9\n\xc3\xa9.md\n",
]


def git(folder, *arguments):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(
        ["git", *arguments], cwd=folder, env=environment, capture_output=True, check=True
    ).stdout


def scanned(folder):
    scan = Scanner(folder, (), (), folder.parent / "data").scan()
    assert not scan.unreadable
    return set(scan.files)


def listed_by_git(folder):
    git(folder, "init")
    listed = git(folder, "-c", "core.ignoreCase=false", "ls-files", "-zo", "--exclude-standard")
    return {path for path in listed.decode().split("\0") if path and "/." not in f"/{path}"}


def ignore_file(rng):
    lines = [
        rng.choice(["", "", "!"])
        + rng.choice(["", "", "/"])
        + "/".join(rng.choices(PARTS, k=rng.choice([1, 1, 1, 2, 2, 3, 4])))
        + rng.choice(["", "", "", "/", "  ", "/ "])
        for _ in range(rng.randint(1, 6))
    ]
    return rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n"])


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "vault", dict.fromkeys(FILES, ""))


@pytest.mark.parametrize("rules", CASES)
def test_an_ignore_file_means_what_it_does_to_git(folder, rules):
    write_folder(folder, {".gitignore": rules})
    assert scanned(folder) == listed_by_git(folder)


@pytest.mark.filterwarnings("error")
def test_random_nested_ignore_files_agree_with_git(folder):
    rng, outcomes = random.Random(12), set()
    git(folder, "init")
    for _ in range(300):
        places = [".git/info/exclude", ".gitignore", "docs/.gitignore", "sub/.gitignore", "sub/a/.gitignore"]
        rules = {place: ignore_file(rng) if rng.random() < 0.6 else "" for place in places}
        write_folder(folder, rules)
        found = scanned(folder)
        assert found == listed_by_git(folder), rules
        outcomes.add(frozenset(found))
    assert len(outcomes) > 150


def test_many_stars_do_not_stall_a_scan(tmp_path):
    kept = ["a" * 200, "a/" * 60 + "c"]
    rules = "*a" * 40 + "*b\n" + "**/a/" * 25 + "b\n"
    folder = write_folder(
        tmp_path / "vault", dict.fromkeys([*kept, "a" * 50 + "b"], "") | {".gitignore": rules}
    )
    assert scanned(folder) == set(kept)


@pytest.mark.parametrize("encoding", ["utf-16", "cp949"])
def test_an_ignore_file_that_git_cannot_read_still_keeps_files_out(tmp_path, encoding):
    files = {"a.md": "", "회의록 초안.md": "", ".gitignore": "회의록 초안.md\r\n".encode(encoding)}
    assert scanned(write_folder(tmp_path / "vault", files)) == {"a.md"}
