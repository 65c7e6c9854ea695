"""The MCP server, as the TypeScript SDK's client sees it."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.gateways.agent import listening
from tests.support.processes import ROOT, write_folder
from tests.support.texts import notes

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_it_lists_the_tools_walks_a_topic_and_sees_an_error(command, tmp_path, transport):
    options = ["--from", str(write_folder(tmp_path / "notes", notes(5))), "--tools", "documents,notes"]
    command.run("status", *options[:2])
    with ExitStack() as stack:
        target = [sys.executable, "-m", "sheaf_app", "mcp", "--data-dir", command.data_dir, *options]
        if transport == "http":
            target = [stack.enter_context(listening(command, *options))]
        program = [
            "node",
            Path(__file__).with_name("typescript_client.mjs"),
            ROOT / ".tools/mcp-sdk",
            *target,
        ]
        got = json.loads(subprocess.run(program, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
    assert got["tools"] == ["collect_context", "read", "search", "status", "load_memory", "validate"]
    assert len(got["texts"]) == 3
    assert [path for path in notes(5) if path not in "".join(got["texts"])] == []
    assert got["missing"]["isError"]
    assert got["missing"]["content"][0]["text"].startswith("DOCUMENT_NOT_FOUND")
