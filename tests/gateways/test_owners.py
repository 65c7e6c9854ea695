"""Nothing of one owner's reaches another, whichever RPC is called through whichever front."""

import json
import random
import re
import uuid
from collections import defaultdict
from contextlib import ExitStack

import httpx2
import pytest

from sheaf import Client, SheafError, v1
from sheaf.contract.json_form import json_form
from sheaf.contract.lenient_json import message_from
from sheaf.rpc.method_policy import method_path, public_services
from sheaf_app.cli.main import run
from sheaf_app.gateways.mcp.tools import TOOLS
from tests.gateways.agent import listening, over_http
from tests.support.processes import Command

METHODS = {method.name: method for service in public_services() for method in service.methods}
# These would end the run, or read nothing.
LEFT_OUT = {"DeleteCollection", "WriteDocuments"}
# Ids that a careless comparison would confuse. The first stands for no owner.
OWNERS = ["", "ana", "Ana", "ana ", "an%", "안나"]
TOOL_NAMES = {tool.request.__name__.removesuffix("Request"): name for name, tool in TOOLS.items()}
COMMANDS = {
    "CollectContext": "collect",
    "SearchText": "search",
    "Retrieve": "retrieve",
    "ListEvents": "session events",
    "ReadEvent": "session read",
    "BuildPrompt": "session prompt",
    "DescribeContext": "session describe",
    "CompactSession": "session compact",
    "ListSessions": "session list",
    "GetSession": "session get",
    "UpdateSession": "session update",
    "DeleteSession": "session delete",
    "ForgetEvents": "session forget",
    "PutFact": "user put-fact",
    "ListFacts": "user facts",
    "DeleteFact": "user delete-fact",
    "ForgetUser": "user forget",
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    command = Command(tmp_path_factory.mktemp("owners") / "data")
    with ExitStack() as stack:
        at = stack.enter_context(command.serving("--http-port", 0, "--log-level", "error")).addresses
        remote = ["--assembler", at["assembler"], "--indexer", at["indexer"]]
        yield (
            stack.enter_context(Client(at["assembler"], indexer=at["indexer"])),
            stack.enter_context(httpx2.Client(base_url=f"http://{at['http']}", trust_env=False, timeout=60)),
            stack.enter_context(over_http(stack.enter_context(listening(command, *remote)))),
            remote,
        )


@pytest.fixture
def fronts(served, capsys):
    """Each with the RPCs that it offers. It takes a request's fields, and gives its reply or its error as text."""
    client, http, agent, remote = served

    def by_client(name, fields):
        try:
            if name == "CollectContext":
                return str(list(client.collect(**fields)))
            return json_form(client.call(message_from(getattr(v1, f"{name}Request"), fields)))
        except SheafError as error:
            return str(error)

    def by_command(name, fields):
        options = []
        for field, value in fields.items():
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            options += [f"--{field.replace('_', '-')}" + f"={text}" * (value is not True)] * bool(value)
        run([*COMMANDS[name].split(), *options, *remote, "--json"])
        return "".join(capsys.readouterr())

    return [
        (by_client, METHODS),
        (lambda name, fields: http.post(method_path(METHODS[name]), json=fields).text, METHODS),
        (lambda name, fields: agent.result(TOOL_NAMES[name], **fields).content[0].text, TOOL_NAMES),
        (by_command, COMMANDS),
    ]


def request_fields(chance, name, owner):
    """Whatever an owner writes or names carries their mark, and all write about the same things."""
    mark = f"mark{OWNERS.index(owner)}x"
    text = f"I moved the otter to {mark} last week, and I prefer river {chance.randrange(9)}."
    every = {
        "user_id": owner,
        "session_id": f"{mark}-{chance.randrange(2)}",
        "events": [{"role": role, "content": text} for role in ("user", "assistant", "user", "note")],
        "query": chance.choice(
            [
                "otter",
                "what did I say today?",
                "suggest a river",
                "mark0x mark1x mark2x" * (name != "SearchText") or "mark",
            ]
        ),
        "sources": chance.choice([[], ["sessions"], ["sessions", "facts", "documents", "memory"]]),
        "key": chance.choice(["pet", mark]),
        "text": text,
        "pinned": chance.random() < 0.5,
        "include_history": True,
        "max_tokens": chance.choice([200, 2000]),
        "page_size": 1,
        "sequence": 1,
        "sequences": [chance.randint(2, 4)],
        "topic": "otter",
        "path": "otter.md",
    }
    return {
        field: value for field, value in every.items() if field in METHODS[name].input_type.fields_by_name
    }


@pytest.mark.parametrize("seed", range(2))
def test_no_reply_holds_anything_of_another_owners(served, fronts, seed):
    chance, collection, client = random.Random(seed), {"collection": uuid.uuid4().hex}, served[0]
    client.call(
        v1.WriteDocumentsRequest(**collection, writes=[{"path": "otter.md", "content": b"An otter."}])
    )
    by_client, seen_own = fronts[0][0], defaultdict(set)

    def held(owner):
        asked = (("ListFacts", {"include_history": True}), ("ListSessions", {}))
        return [
            re.sub('"revision":"[^"]*"', "", by_client(n, collection | f | {"user_id": owner}))
            for n, f in asked
        ]

    steps = [(front, name) for front, offered in fronts for name in offered if name not in LEFT_OUT] * 2
    chance.shuffle(steps)
    for front, name in steps:
        # Without a user, `ListSessions` is the operator's list of all.
        owner, other = chance.sample(OWNERS[name == "ListSessions" :], 2)
        for who in (owner, other):
            for write in ("AppendEvents", "AppendEvents", "PutFact"):
                by_client(write, collection | request_fields(chance, write, who))
        before, fields = held(other), request_fields(chance, name, owner)
        reply = front(name, fields | collection)
        marks = {OWNERS[int(n)] for n in re.findall(r"mark(\d)x", reply)}
        is_about_an_owner = bool(fields.keys() & {"user_id", "session_id"})
        assert marks <= ({owner} if is_about_an_owner else set()), (name, fields, reply)
        seen_own[name] |= marks
        assert not other or held(other) == before, (name, fields)
        if (cursor := re.search(r'"next_?[cC]ursor":"([^"]+)', reply)) and other and "user_id" in fields:
            assert "TOKEN_INVALID" in front(name, collection | {"user_id": other, "cursor": cursor[1]})
    assert all(
        seen_own[name] for name in ("Retrieve", "BuildPrompt", "ListFacts", "ListSessions", "ListEvents")
    )


def test_an_agent_cannot_list_everyones_sessions(served):
    assert "userId is empty" in served[2].error("user_sessions")


def test_a_handle_refuses_another_users_session(served):
    client, name = served[0], uuid.uuid4().hex
    client.session(name, user_id="ana").add_user("Private.")
    theirs = client.session(name, user_id="bo")
    for call in (
        theirs.prompt,
        theirs.events,
        theirs.delete,
        lambda: theirs.add_user("Mine."),
        lambda: theirs.forget(1),
    ):
        with pytest.raises(SheafError, match="OWNER_MISMATCH"):
            call()
    assert "Private." in json.dumps(client.user("ana").export())
    assert "Private." not in json.dumps(client.user("bo").export())
