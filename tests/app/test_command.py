"""The command, in processes of its own."""

import os
import pty
import re
from contextlib import suppress

import pytest

from tests.support.measures import chars
from tests.support.processes import Command, finished, json_lines, write_folder
from tests.support.texts import notes


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "notes", notes(4) | {"회의.md": "# 회의\n\n동기화 설정을 바꾼다.\n"})


def listed(batches):
    return [document["path"] for batch in batches for document in batch["documents"]]


def test_the_main_job_prints_cited_text_in_any_locale(command, folder):
    output = command.run("collect", "동기화를 어떻게?", "--from", folder, env={"LC_ALL": "C"}).stdout
    assert all(part in output for part in ("회의.md", "lines 1-3", "동기화 설정을 바꾼다."))


def test_json_is_one_capped_batch_a_line_and_a_token_resumes(command, folder):
    request = ("collect", "otter", "--from", folder, "--max-docs", 1, "--max-output-chars", 1500)
    output = command.run(*request, "--all-batches", "--json").stdout
    first, *rest = json_lines(output)
    assert max(map(chars, output.splitlines())) <= 1500
    assert sorted(listed([first, *rest])) == list(notes(4))
    assert rest[-1]["batch"]["has_more"] is False
    assert listed(command.json("collect", "--token", first["batch"]["continuation_token"])) == listed(
        rest[:1]
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["collect", "otter", "--format", "poem"], 2, "structured, prompt"),
        (["collect", "otter"], 1, "COLLECTION_NOT_FOUND"),
        (["collect", "--from", "notes"], 1, "TOPIC_REQUIRED"),
        (["collect", "otter", "--data-dir", "notes/회의.md"], 1, "--data-dir"),
        (["index", "nowhere"], 1, "nowhere"),
    ],
)
def test_a_mistake_has_its_exit_status_and_no_traceback(command, folder, arguments, status, message):
    result = command.run(*arguments, "--json", status=status)
    assert message in result.stderr
    assert not result.stdout


def on_a_terminal(command, stream, *arguments):
    """What the terminal shows, and the ended process."""
    screen, terminal = pty.openpty()
    process = command.spawn(*arguments, env={"TERM": "xterm", "NO_COLOR": ""}, **{stream: terminal})
    os.close(terminal)
    shown = b""
    # Linux reports the end of a terminal as an error.
    with suppress(OSError):
        while data := os.read(screen, 4096):
            shown += data
    os.close(screen)
    return shown.decode(), finished(process)


def test_index_shows_progress_on_a_terminal(command, folder):
    shown, result = on_a_terminal(command, "stderr", "index", folder)
    assert "5 created" in result.stdout
    assert "Indexing" in shown


@pytest.mark.parametrize("form", ["structured", "prompt"])
def test_matches_are_highlighted_on_a_terminal_alone(command, tmp_path, form):
    folder = write_folder(
        tmp_path / "kb", {"a.md": "Refunds need a receipt. 환불은 닷새 걸린다. 退款需要五天"}
    )
    asked = ("collect", "recipt refund 환불 退款", "--from", folder, "--format", form)
    shown, result = on_a_terminal(command, "stdout", *asked)
    assert re.findall(r"\x1b\[[\d;]+m([^\x1b]+)\x1b\[0m", shown)[-4:] == [
        "Refunds",
        "receipt",
        "환불은",
        "退款",
    ]
    assert "recipt -> receipt" in result.stderr
    assert "\x1b" not in command.run(*asked).stdout


def test_explain_shows_terms_corrections_factors_and_what_missed(command, folder):
    asked = ("collect", "ottre survey zeppelin", "--from", folder, "--format", "prompt", "--max-tokens", 60)
    plain, output = command.run(*asked).stdout, command.run(*asked, "--explain").stdout
    assert output.startswith(plain)
    assert all(
        part in output for part in ("ottre -> otter", "zeppelin  (found nowhere)", "missed the budget")
    )
    _, explained = command.json(*asked, "--explain")
    cited = re.findall(r"^\[(.+?):(\d+)", plain, re.MULTILINE)
    assert [(passage["path"], str(passage["start_line"])) for passage in explained["passages"]] == cited
    assert all(passage["factors"] for passage in (*explained["passages"], *explained["missed"]))


def test_each_history_option_is_one_message(command, tmp_path):
    pages = {"1.md": "On Android, install it.", "2.md": "On Android, export the list, then share it."}
    asked = ("collect", "and on Android?", "--from", write_folder(tmp_path / "kb", pages))
    assert listed(command.json(*asked))[0] == "1.md"
    # Split at its commas, the subject would be too many messages back to count.
    assert listed(command.json(*asked, "--history", "To export" + ", well" * 9))[0] == "2.md"


def test_an_unsure_batch_says_why_it_is_empty(command, folder):
    result = command.run("collect", "otter zeppelin hangar", "--from", folder, "--min-confidence", 0.9)
    assert (result.stdout, "under 0.9" in result.stderr) == ("", True)


def test_commands_share_a_new_data_directory_at_once(command, tmp_path):
    folder = write_folder(tmp_path / "many", notes(200))
    collect = ("collect", "otter", "--from", folder, "--json")
    processes = [command.spawn(*collect), command.spawn(*collect), command.spawn("index", folder, "--json")]
    one, two, indexed = (json_lines(finished(process).stdout)[0] for process in processes)
    assert one["batch"]["matched_total"] == indexed["created"] == 200
    assert one["documents"] == two["documents"]


def test_commands_use_a_running_server_and_manage_without_a_killed_one(command, folder):
    def cache_hit():
        return command.json("collect", "otter", "--from", folder)[0]["cache"]["hit"]

    with command.serving():
        # Only a server's cache outlives a command.
        assert [cache_hit(), cache_hit()] == [False, True]
    assert not cache_hit()


def test_the_services_run_apart_and_stop_cleanly(command, folder, tmp_path):
    elsewhere = Command(tmp_path / "unused")
    with (
        command.serving("indexer") as indexer,
        elsewhere.serving("assembler", "--indexer", indexer.addresses["indexer"]) as assembler,
    ):
        assert (list(indexer.addresses), list(assembler.addresses)) == (["indexer"], ["assembler"])
        elsewhere.run("index", folder, "--indexer", indexer.addresses["indexer"])
        batches = elsewhere.json("collect", "동기화", "--assembler", assembler.addresses["assembler"])
        for server in (assembler, indexer):
            server.terminate()
            finished(server)
    assert listed(batches) == ["회의.md"]
    assert not elsewhere.data_dir.exists()
