"""API keys on every RPC, and on whatever a token or a cursor stands for."""

import hashlib
import importlib
import json
import pkgutil
from contextlib import closing

import pytest
from google.protobuf.message_factory import GetMessageClass

import sheaf.internal.v1
from sheaf import SheafError, v1
from sheaf.rpc.channel import Channel
from tests.support.client import Client
from tests.support.harness import error_of, reason_of
from tests.support.probes import is_serving
from tests.support.stage import SHORT, Stage
from tests.support.texts import notes

WRITER, READER, OTHER, SERVICE = (
    f"{name}-0123456789abcdef" for name in ("writer", "reader", "other", "service")
)
KEYS = [
    {"key": WRITER, "collections": ["default", "ours"], "access": "write"},
    {"key_sha256": hashlib.sha256(READER.encode()).hexdigest(), "collections": ["ours"], "access": "read"},
    {"key": OTHER, "collections": ["theirs"], "access": "write"},
]
METHODS = [
    method
    for package in (v1, sheaf.internal.v1)
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    if module.name.endswith("_pb2")
    for service in importlib.import_module(module.name).DESCRIPTOR.services_by_name.values()
    for method in service.methods
]
# Written out apart from the product's list. A new RPC that a reader may call fails until it is named here.
READS = """FindCandidates ListCollections CollectContext LoadMemory ReadDocument SearchText GetStatus Validate
    Retrieve ListEvents ReadEvent BuildPrompt DescribeContext ListSessions GetSession ListFacts Explain""".split()  # noqa: SIM905
RESUMABLE = {
    "ReadDocument": {"path": "notes/000.md", "max_chars": 50},
    "SearchText": {"query": "otter", "max_results": 1},
    "GetStatus": {"view": v1.STATUS_VIEW_DOCUMENTS, "page_size": 1},
    "Validate": {"page_size": 1},
    "ListEvents": {"session_id": "a", "page_size": 1},
    "ReadEvent": {"session_id": "a", "sequence": 1, "max_chars": 50},
    "ListSessions": {"page_size": 1},
    "ListFacts": {"user_id": "u", "page_size": 1},
}


@pytest.fixture(scope="module")
def guarded():
    with Stage({}, [], SHORT) as stage:
        file = stage.folder / "keys.json"
        file.write_text(json.dumps(KEYS))
        indexer, assembler = stage.apart(1, "--api-keys-file", file, "--service-key", SERVICE)
        stage.addresses = indexer.addresses | assembler.addresses
        files = notes(5) | {"links.md": "[one](gone.md) [two](lost.md)"}
        writes = [v1.DocumentWrite(path=path, content=text.encode()) for path, text in files.items()]
        events = [v1.Event(role="user", content="An otter swims. " * 20)] * 2
        for key, collection in ((WRITER, "ours"), (WRITER, "default"), (OTHER, "theirs")):
            client = holder(stage, key)
            client.call("WriteDocuments", collection=collection, writes=writes)
            for session in "ab":
                client.call("AppendEvents", collection=collection, session_id=session, events=events)
                client.call("PutFact", collection=collection, user_id="u", key=session, text="Swims.")
        yield stage


def holder(stage, key):
    links = [
        Channel(stage.addresses[role], role, api_key=key, retries=False) for role in ("indexer", "assembler")
    ]
    return Client(*(stage.enter_context(closing(channel)) for channel in links))


def outcome(client, method):
    request, reply_type = GetMessageClass(method.input_type)(), GetMessageClass(method.output_type)
    if hasattr(request, "collection"):
        request.collection = "ours"
    on_assembler = method.containing_service.full_name in (
        "sheaf.v1.AssemblerService",
        "sheaf.v1.SessionService",
        "sheaf.v1.UserService",
        "sheaf.internal.v1.ExplainService",
    )
    channel = client.assembler if on_assembler else client.indexer
    try:
        list(channel.stream(request, reply_type)) if method.server_streaming else channel.call(
            request, reply_type
        )
    except SheafError as error:
        return error.reason
    return "OK"


def allowed(stage, key, refusal, methods=METHODS):
    client = holder(stage, key)
    return {method.name for method in methods if outcome(client, method) != refusal}


@pytest.mark.parametrize("key", ["", "unknown-0123456789abcdef", KEYS[1]["key_sha256"]])
def test_no_rpc_answers_without_a_known_key(guarded, key):
    assert {"CollectContext", "GetSigningKey", "WriteFiles"} < {method.name for method in METHODS}
    assert allowed(guarded, key, "UNAUTHENTICATED") == set()


def test_no_rpc_answers_for_another_collection(guarded):
    assert allowed(guarded, OTHER, "PERMISSION_DENIED") == set()


def test_a_reader_may_only_read(guarded):
    assert allowed(guarded, READER, "PERMISSION_DENIED") == set(READS)


def test_of_the_internal_calls_a_writer_may_only_mirror_and_explain(guarded):
    internal = [method for method in METHODS if ".internal." in method.full_name]
    assert allowed(guarded, WRITER, "PERMISSION_DENIED", internal) == {"OpenMirror", "WriteFiles", "Explain"}


def test_the_service_key_does_not_open_the_assembler(guarded):
    assert reason_of(holder(guarded, SERVICE).call, "GetStatus") == "UNAUTHENTICATED"


def test_an_unnamed_collection_is_the_default_one(guarded):
    assert reason_of(holder(guarded, READER).call, "GetStatus") == "PERMISSION_DENIED"


def test_lists_of_collections_show_only_those_of_the_key(guarded):
    reader = holder(guarded, READER)
    for reply in (reader.call("ListCollections"), reader.call("GetStatus", view=v1.STATUS_VIEW_COLLECTIONS)):
        assert [collection.name for collection in reply.collections] == ["ours"]


@pytest.mark.parametrize("mode", [v1.MEMORY_MODE_VAULT_NOTE, v1.MEMORY_MODE_BOTH])
def test_a_memory_note_is_a_write_even_inside_a_token(guarded, mode):
    request = {"collection": "ours", "topic": "otter", "max_docs": 1, "memory_mode": mode}
    token = holder(guarded, WRITER).batch(**request).batch.continuation_token
    assert reason_of(holder(guarded, READER).batch, **request) == "PERMISSION_DENIED"
    assert reason_of(holder(guarded, READER).batch, continuation_token=token) == "PERMISSION_DENIED"


@pytest.mark.parametrize("topic", ["otter", "otter " * 100])
@pytest.mark.parametrize("collection", ["", "ours"])
def test_a_token_grants_no_access(guarded, collection, topic):
    writer, other = holder(guarded, WRITER), holder(guarded, OTHER)
    token = writer.batch(collection=collection, topic=topic, max_docs=1).batch.continuation_token
    assert writer.batch(continuation_token=token).documents
    for named in ("", "theirs"):
        assert reason_of(other.batch, continuation_token=token, collection=named) == "PERMISSION_DENIED"


@pytest.mark.parametrize("collection", ["", "ours"])
def test_no_cursor_grants_access(guarded, collection):
    writer, other = holder(guarded, WRITER), holder(guarded, OTHER)
    # The cursor of the list of collections holds only a name to start after.
    paged = {m.name for m in METHODS if "cursor" in m.input_type.fields_by_name} - {"ListCollections"}
    for method in paged:
        reply = writer.call(method, collection=collection, **RESUMABLE[method])
        cursor = getattr(reply, "page", reply).next_cursor
        assert writer.call(method, cursor=cursor) != reply
        for named in ("", "theirs"):
            assert reason_of(other.call, method, cursor=cursor, collection=named) == "PERMISSION_DENIED"
        assert reason_of(other.call, method, cursor=" ", **RESUMABLE[method]) == "TOKEN_INVALID"


def test_an_assembler_with_the_wrong_service_key_says_so_and_is_not_ready(guarded, stage):
    assembler = stage.serve("assembler", "--indexer", guarded.addresses["indexer"], "--service-key", "x" * 20)
    assert not is_serving(assembler.addresses["assembler"])
    assert "--service-key" in error_of(stage.client(assembler).call, "GetStatus").message


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        f"- key: {WRITER}: [",
        f"- {{key: {WRITER}, access: write}}",
        f"- {{key: {WRITER}, collections: [a], access: read, access: write}}",
    ],
)
def test_a_faulty_key_file_stops_the_start_and_is_not_quoted(start, tmp_path, text):
    (tmp_path / "keys").write_text(text)
    error = error_of(start, tmp_path / "data", api_keys_file=str(tmp_path / "keys"))
    assert error.reason == "INVALID_ARGUMENT"
    assert WRITER not in error.message


def test_a_walk_outlives_the_rotation_of_the_signing_key(stage):
    indexer = stage.serve("indexer")
    old, both, new = (
        stage.client(
            indexer,
            stage.serve("assembler", "--indexer", indexer.addresses["indexer"], "--signing-keys", keys),
        )
        for keys in ("old", "new,old", "new")
    )
    old.write({path: text.encode() for path, text in notes(3).items()})
    first = old.batch(topic="otter", max_docs=1)
    second = both.batch(continuation_token=first.batch.continuation_token)
    third = new.batch(continuation_token=second.batch.continuation_token)
    assert {batch.documents[0].path for batch in (first, second, third)} == notes(3).keys()
    assert reason_of(new.batch, continuation_token=first.batch.continuation_token) == "TOKEN_INVALID"


def test_a_folder_is_indexed_with_a_writers_key(guarded, command, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "weir.md").write_text("A kingfisher nests by the weir.")
    remote = ("--indexer", guarded.addresses["indexer"], "--api-key", WRITER, "--collection", "default")
    assert command.json("index", folder, *remote)[0]["created"] == 1
