import os
from datetime import datetime

import pytest

from tests.support.processes import Command, write_folder

KOREAN = "창고 정리를 이번 주 금요일까지 끝낸다"
SAVED = {"feb.md": "2026-02-28T23:59:59Z", "march.md": "2026-03-01T00:00Z", "april.md": "2026-04-01T00:00Z"}


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    root = tmp_path_factory.mktemp("browsing")
    files = {"README.md": "# Home\n[[march]]\n[[gone]]\n", **dict.fromkeys(SAVED, "An otter. #log\n")}
    write_folder(root / "vault", files)
    for path, time in SAVED.items():
        os.utime(root / "vault" / path, (0, datetime.fromisoformat(time).timestamp()))
    command = Command(root / "data")
    command.run("index", "vault")
    return command


def test_read_goes_on_with_the_cursor_it_prints(command):
    first = command.run("read", "README.md", "--start-line", 2, "--max-chars", 12)
    rest = command.run("read", "--cursor", first.stderr.split()[-1])
    assert (first.stdout, rest.stdout) == ("[[march]]\n[[", "gone]]\n")


def test_a_month_stands_for_its_two_dates(command):
    assert command.run("search", "OTTER", "--month", "2026-03").stdout == "march.md:1:4: An otter. #log\n"
    assert "2026-03" in command.run("search", "otter", "--month", "March", status=2).stderr


def test_status_lists_what_passes_the_filter(command):
    (reply,) = command.json("status", "--view", "documents", "--tag", "log")
    assert [item["path"] for item in reply["documents"]] == sorted(SAVED)
    assert (reply["entrypoint"], reply["documents"][-1]["backlinks_count"]) == ("README.md", 1)


def test_validate_fails_only_with_issues(command):
    assert "README.md:3: BROKEN_WIKILINK" in command.run("validate", status=1).stdout
    assert command.json("validate", "--tag", "log")[0]["ok"] is True


def test_other_encodings_and_names_work_in_the_c_locale(tmp_path):
    write_folder(tmp_path / "vault", {"창고.md": KOREAN.encode("cp949"), "nul.md": b"pear\0\0\0plum"})
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = Command(tmp_path / "data").run("search", "금요일", "--from", "vault", env=locale)
    assert result.stdout == f"창고.md:1:13: {KOREAN}\n"
    assert "skipped: nul.md: NOT_TEXT" in result.stderr
    assert "warning: 창고.md: not UTF-8" in result.stderr
