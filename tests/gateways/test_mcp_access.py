"""Who may call the MCP server over HTTP."""

import httpx2
import pytest

import sheaf_app
from tests.gateways.agent import listening, over_http
from tests.gateways.keys import PAIR, READER, WRITER, bearer, key_options
from tests.support.certificates import Authority
from tests.support.processes import Command
from tests.support.texts import notes


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    home = tmp_path_factory.mktemp("mcp")
    for collection in ("ours", "ours-too", "theirs", "zoo"):
        with sheaf_app.open(data_dir=home / "data", collection=collection) as sheaf:
            sheaf.write(notes(3))
    with listening(Command(home / "data"), *key_options(home)) as url:
        yield url


def token_of(agent, **arguments):
    return agent.json("collect_context", topic="otter", maxDocs=1, **arguments)["batch"]["continuationToken"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        (bearer("unknown"), 401),
        (bearer(WRITER) | {"host": "page.example"}, 403),
        (bearer(WRITER) | {"origin": "https://page.example"}, 403),
    ],
)
def test_strangers_and_web_pages_are_refused(url, headers, status):
    assert httpx2.post(url, json={}, headers=headers, trust_env=False).status_code == status


def test_a_key_for_one_collection_need_not_name_it(url):
    with over_http(url, READER) as reader:
        assert reader.json("collect_context", continuationToken=token_of(reader))["documents"]


def test_a_reader_neither_writes_nor_leaves_its_collection_even_with_anothers_token(url):
    with over_http(url, WRITER) as writer, over_http(url, READER) as reader:
        for tool, arguments in [
            ("session_append", {"collection": "ours", "sessionId": "s", "events": [{"role": "user"}]}),
            ("collect_context", {"collection": "ours", "topic": "otter", "memoryMode": "both"}),
            ("status", {"collection": "theirs"}),
        ]:
            assert "PERMISSION_DENIED" in reader.error(tool, **arguments)
        for token in (
            token_of(writer, collection="theirs"),
            token_of(writer, collection="ours", memoryMode="both"),
        ):
            assert "PERMISSION_DENIED" in reader.error("collect_context", continuationToken=token)
            assert writer.json("collect_context", continuationToken=token)["documents"]


def names_of(status):
    return [collection["name"] for collection in status.get("collections", [])]


def test_a_key_lists_only_its_own_collections_whatever_cursor_it_brings(url):
    with over_http(url, WRITER) as writer, over_http(url, PAIR) as pair:
        assert names_of(pair.json("status", view="collections")) == ["ours", "ours-too"]
        for agent in (writer, pair):
            cursor = agent.json("status", view="collections", pageSize=1)["page"]["nextCursor"]
            for arguments in ({}, {"collection": "ours"}, {"collection": "ours", "pageSize": 100}):
                text = pair.result("status", cursor=cursor, **arguments).content[0].text
                assert "ours-too" in text or "TOKEN_INVALID" in text
                assert "theirs" not in text
                assert "zoo" not in text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("status", {"view": "documents", "pageSize": 1}), ("search", {"query": "otter", "maxResults": 1})],
)
def test_a_cursor_opens_nothing_for_a_key_that_is_not_for_its_collection(url, tool, arguments):
    with over_http(url, WRITER) as writer, over_http(url, PAIR) as pair:
        cursor = writer.json(tool, collection="theirs", **arguments)["page"]["nextCursor"]
        assert writer.json(tool, cursor=cursor)
        assert "PERMISSION_DENIED" in pair.error(tool, cursor=cursor)


def test_tls_that_cannot_work_stops_the_start(command, tmp_path):
    authority = Authority(tmp_path)
    mismatched = ("--tls-cert", authority.server().certificate, "--tls-key", authority.client().key)
    for options in mismatched, ("--tls-client-ca", authority.certificate):
        assert "INVALID_ARGUMENT" in command.run("mcp", "--http-port", 0, *options, status=1).stderr


def test_too_many_values_are_refused_before_they_are_parsed(url):
    # It is not JSON, so a parser would have another complaint.
    reply = httpx2.post(url, content=b"[" + b"{}," * 1_000_000, headers=bearer(WRITER), trust_env=False)
    assert (reply.status_code, reply.json()["error"]["reason"]) == (400, "LIMIT_EXCEEDED")
