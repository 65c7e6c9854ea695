"""A user's program, written against release 0.1. It never changes, and runs in an empty folder."""

import asyncio
import base64
import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import grpc

import sheaf_app
from sheaf import AsyncClient, Client, SheafError, v1

COMMAND = [sys.executable, "-m", "sheaf_app"]
FACT = "We rotate keys every 90 days."


def in_process():
    with sheaf_app.open("notes", data_dir="data", include=["*.md"], exclude=["drafts"]) as notes:
        (written,) = notes.write({"faq.md": "Ask for a new key."})
        assert written.outcome == v1.OUTCOME_CREATED
        (batch,) = notes.collect("rotate", max_tokens=900, filter={"tags": ["runbook"]}, memory_mode="both")
        assert FACT in batch.documents[0].passages[0].text
        assert notes.load_memory().memory_packet.source_refs[0].path == "keys.md"
        assert notes.find("rotate", limit=1).candidates[0].path == "keys.md"
        assert notes.read("keys.md", start_line=6).content == FACT + "\n"
        assert notes.search("90 days").matches[0].line == 6
        assert notes.status(view="documents").document_count == 2
        assert not notes.validate().issues
        assert (
            FACT in notes.call(notes.retrieve("rotate", sources=["documents"]).candidates[0].reread).content
        )
        assert notes.delete("faq.md")[0].outcome == v1.OUTCOME_DELETED
        try:
            next(notes.collect("keys", max_tokens=5))
            raise AssertionError("five tokens were enough")
        except SheafError as error:
            assert (error.reason, error.code) == ("BUDGET_TOO_SMALL", grpc.StatusCode.INVALID_ARGUMENT)
            assert int(error.metadata["minimum"]) > 5

        chat = notes.session("chat")
        chat.add_system("Be brief.")
        chat.add_user("Is the vault up?")
        chat.add_assistant(tool_calls=[{"id": "c1", "name": "ping", "arguments": {"host": "vault"}}])
        chat.add_tool("c1", "up")
        chat.append({"role": "assistant", "content": "Yes."})
        roles = [message["role"] for message in chat.messages(max_tokens=1000)]
        assert roles == ["system", "user", "assistant", "tool", "assistant"]
        assert chat.anthropic_messages()["system"] == "Be brief."
        assert "<|im_start|>user" in chat.prompt(template="chatml").prompt
        assert (chat.stats().total_turns, chat.read(2).content) == (1, "Is the vault up?")
        assert [session.session_id for session in notes.sessions().sessions] == ["chat"]


def command(*arguments):
    printed = subprocess.check_output([*COMMAND, *arguments, "--data-dir", "commands", "--json"])
    return json.loads(printed.splitlines()[0])


def from_the_shell():
    command("index", "notes", "--include", "*.md")
    batch = command("collect", "rotate", "--format", "prompt", "--max-tokens", "200", "--tag", "runbook")
    assert FACT in batch["prompt"]
    assert command("search", "90 days")["matches"][0]["path"] == "keys.md"
    command("backup", "notes.backup")
    command("restore", "notes.backup", "--replace")
    assert FACT in command("read", "keys.md")["content"]


def over_the_network(addresses):
    def http(route, body=None):
        data = None if body is None else json.dumps(body).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{addresses['http']}{route}", data) as reply:
            return json.loads(reply.readline())

    write = {"path": "keys.md", "content": base64.b64encode(FACT.encode()).decode()}
    http("/sheaf.v1.IndexerService/WriteDocuments", {"writes": [write]})
    batch = http("/sheaf.v1.AssemblerService/CollectContext", {"topic": "rotate", "format": "prompt"})
    assert FACT in batch["prompt"]
    events = [{"role": "user", "content": "Hello"}]
    http("/sheaf.v1.SessionService/AppendEvents", {"sessionId": "s", "events": events})
    assert "Hello" in http("/context/compressed/s?max_tokens=500")["prompt"]
    assert http("/context/summary/s")["stats"]["total_turns"] == 1
    http("/context/force-compress/s", {})

    with grpc.insecure_channel(addresses["assembler"], [("grpc.enable_http_proxy", 0)]) as channel:
        (batch,) = v1.AssemblerServiceStub(channel).CollectContext(v1.CollectContextRequest(topic="rotate"))
        assert batch.documents[0].passages[0].text == FACT

    async def awaited():
        async with AsyncClient(Client(addresses["assembler"], indexer=addresses["indexer"])) as client:
            assert [batch.documents[0].path async for batch in client.collect("keys")] == ["keys.md"]
            assert await client.session("s").add_assistant("Hi") == 2

    asyncio.run(awaited())


def main():
    Path("notes").mkdir()
    Path("notes/keys.md").write_text(f"---\ntags: [runbook]\n---\n# Keys\n\n{FACT}\n")
    in_process()
    from_the_shell()
    ports = ["--indexer-port", "0", "--assembler-port", "0", "--http-port", "0"]
    serve = [*COMMAND, "serve", *ports, "--data-dir", "served", "--json", "--log-level", "error"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
        try:
            over_the_network(json.loads(server.stdout.readline()))
        finally:
            server.terminate()
    print("done")


if __name__ == "__main__":
    main()
