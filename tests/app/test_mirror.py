import os
import shutil
import time
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sheaf import v1
from sheaf_app.folder import sync as mirroring
from tests.support.folders import issues_of, listing, mirror_of, text_of, warnings_of
from tests.support.harness import reason_of
from tests.support.measures import content_of
from tests.support.processes import write_folder

paths = st.sampled_from(["a.md", "b.md", "x/a.md", "x/b.md", "y/a.md", "y/z/c.txt", "x/.gitignore"])
contents = st.sampled_from(
    [
        "otter [[a]]",
        "heron [[b]]",
        "otter #tag [c](x/a.md#no)",
        "---\nalias: b\n---\notter",
        "\0\1\2",
        "a.md",
        "",
    ]
)
folders = st.sampled_from(["x", "y", "w"])
steps = st.one_of(
    st.tuples(st.just("save"), paths, contents),
    st.tuples(st.just("save"), paths, contents),
    st.tuples(st.just("move"), paths, paths),
    st.tuples(st.just("move"), folders, folders),
    st.tuples(st.just("delete"), paths | folders, st.none()),
)


def apply(folder, verb, path, argument):
    file = folder / path
    if verb == "save":
        write_folder(folder, {path: argument})
    elif verb == "delete" and file.exists():
        shutil.rmtree(file) if file.is_dir() else file.unlink()
    elif file.exists() and not (folder / argument).is_dir():
        (folder / argument).parent.mkdir(parents=True, exist_ok=True)
        file.replace(folder / argument)


def everything(sheaf):
    documents = listing(sheaf)
    return (
        documents,
        [text_of(sheaf, path) for path in documents],
        warnings_of(sheaf),
        issues_of(sheaf),
        list(sheaf.call("FindCandidates", query="otter heron").candidates),
        [content_of(batch) for batch in sheaf.walk("otter")],
    )


@settings(max_examples=20)
@given(st.lists(st.lists(steps, min_size=1, max_size=4), min_size=2, max_size=6))
def test_any_history_ends_equal_to_a_fresh_index(fresh, tmp_path_factory, rounds):
    folder, kept, rebuilt = tmp_path_factory.mktemp("vault"), fresh(), fresh()
    for changes in rounds:
        for change in changes:
            apply(folder, *change)
        mirror_of(kept, folder).sync()
    mirror_of(rebuilt, folder).sync()
    assert everything(kept) == everything(rebuilt)


def test_an_unchanged_folder_is_neither_read_nor_touched(sheaf, tmp_path, monkeypatch):
    write_folder(tmp_path, {"a.md": "otter", "x/b.png": b"\x89PNG"})
    before = {file: file.stat().st_ctime_ns for file in tmp_path.rglob("*")}
    # A file that was saved this instant is read again on purpose.
    time.sleep(0.05)
    mirror_of(sheaf, tmp_path).sync()
    monkeypatch.setattr(mirroring, "_read", lambda path, _: pytest.fail(f"{path} was read"))
    report = mirror_of(sheaf, tmp_path).sync()
    assert (report.outcomes, list(report.skipped)) == ({v1.OUTCOME_UNCHANGED: 1}, ["x/b.png"])
    assert {file: file.stat().st_ctime_ns for file in tmp_path.rglob("*")} == before


def test_an_atomic_save_that_keeps_size_and_time_is_seen(sheaf, tmp_path):
    for name, text in (("n.md", "amber"), ("n.md.tmp", "coral")):
        os.utime(write_folder(tmp_path, {name: text}) / name, (1, 1))
        mirror_of(sheaf, tmp_path).sync()
    (tmp_path / "n.md.tmp").replace(tmp_path / "n.md")
    mirror_of(sheaf, tmp_path).sync()
    assert (sheaf.find("coral"), sheaf.find("amber")) == (["n.md"], [])


def test_a_moved_folder_keeps_its_links(sheaf, tmp_path):
    mirror_of(sheaf, write_folder(tmp_path, {"inbox/trip/day1.md": "ferry", "home.md": "[[day1]]"})).sync()
    apply(tmp_path, "move", "inbox/trip", "done/trip")
    mirror_of(sheaf, tmp_path).sync()
    (document,) = sheaf.batch("ferry").documents
    assert (document.path, document.backlinks) == ("done/trip/day1.md", ["home.md"])


def test_returned_paths_open_the_real_files(sheaf, tmp_path):
    names = ["tea list.md", "tea-list.md", "tea_list.md", "Tea-List.md", normalize("NFD", "회의록.md")]
    mirror_of(sheaf, write_folder(tmp_path, {name: name for name in names})).sync()
    assert sorted((tmp_path / path).read_bytes().decode() for path in listing(sheaf)) == sorted(names)


def test_ignore_files_and_patterns_leave_files_out(sheaf, tmp_path):
    kept = ["a.md", "keep.log", "x/build.md", "x/run.log", "x/top.md"]
    left_out = ["run.log", "build/a.md", "top.md", "private.md", ".env", ".obsidian/a.md", "x/.a.md"]
    rules = {
        ".gitignore": "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/top.md\r\n",
        ".sheafignore": "private.md",
        "x/.gitignore": "!run.log",
    }
    mirror_of(sheaf, write_folder(tmp_path, dict.fromkeys(kept + left_out, "text") | rules)).sync()
    assert list(listing(sheaf)) == kept
    mirror_of(sheaf, tmp_path, include=["*.md"], exclude=["x/top*"]).sync()
    assert list(listing(sheaf)) == ["a.md", "x/build.md"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("line", ["[z-a].md", "[[:digit:]]x", "[[a]]", "!", "a\\", "[a--b]"])
def test_an_odd_line_in_an_ignore_file_spoils_no_other(sheaf, tmp_path, line):
    write_folder(tmp_path, {".gitignore": f"{line}\n*.log\n", "a.md": "kept", "b.log": "left out"})
    mirror_of(sheaf, tmp_path).sync()
    assert list(listing(sheaf)) == ["a.md"]


def test_what_is_no_document_is_listed_with_its_reason(sheaf, tmp_path):
    folder = write_folder(tmp_path / "vault", {"a.md": "![[pic.png]]", "pic.png": b"\x89PNG", "big.md": ""})
    write_folder(tmp_path, {"outside/secret.md": "secret"})
    os.truncate(folder / "big.md", (8 << 20) + 1)
    os.mkfifo(folder / "pipe")
    for name, target in {
        "out": "../outside",
        "out.md": "../outside/secret.md",
        "loop": ".",
        "self": "self",
    }.items():
        (folder / name).symlink_to(target)
    report = mirror_of(sheaf, folder).sync()
    unreadable = dict.fromkeys(["out", "out.md", "pipe", "self"], "UNREADABLE")
    assert dict(warnings_of(sheaf)) == {"big.md": "LIMIT_EXCEEDED", "pic.png": "NOT_TEXT", **unreadable}
    assert len(report.skipped) == sheaf.call("GetStatus").scan.skipped == 6
    assert (list(listing(sheaf)), issues_of(sheaf)) == (["a.md"], [])


def test_a_missing_folder_deletes_nothing(sheaf, tmp_path):
    mirror = mirror_of(sheaf, write_folder(tmp_path / "vault", {"a.md": "otter"}))
    mirror.sync()
    shutil.rmtree(tmp_path / "vault")
    assert reason_of(mirror.sync) == "UNREADABLE"
    assert list(listing(sheaf)) == ["a.md"]


def test_a_subfolder_that_cannot_be_listed_keeps_its_documents(sheaf, tmp_path):
    mirror_of(sheaf, write_folder(tmp_path, {"x/a.md": "otter", "xy.md": "heron"})).sync()
    # Permissions would not stop a test that runs as root.
    write_folder(tmp_path, {"x/.gitignore": b"\0\1\2"})
    (tmp_path / "xy.md").unlink()
    assert list(mirror_of(sheaf, tmp_path).sync().unreadable) == ["x/"]
    assert list(listing(sheaf)) == ["x/a.md"]


def test_another_folder_takes_a_collection_only_when_told_to(sheaf, tmp_path):
    write_folder(tmp_path, {"one/a.md": "otter", "two/b.md": "heron"})
    sheaf.write({"program.md": "written through the API"})
    mirror_of(sheaf, tmp_path / "one").sync()
    assert reason_of(mirror_of(sheaf, tmp_path / "two").sync) == "FOLDER_MISMATCH"
    assert list(listing(sheaf)) == ["a.md", "program.md"]
    mirror_of(sheaf, tmp_path / "two", replace=True).sync()
    assert list(listing(sheaf)) == ["b.md", "program.md"]
