"""The HTTP gateway of `sheaf serve`."""

import base64
import socket
import ssl
import uuid

import httpx2
import pytest
from google.protobuf.json_format import ParseDict

from sheaf import v1
from sheaf.rpc.method_policy import public_services
from tests.gateways.keys import READER, WRITER, bearer, key_options
from tests.support.certificates import Authority
from tests.support.measures import json_of
from tests.support.processes import Command, json_lines
from tests.support.texts import notes

METHODS = {method.name: method for service in public_services() for method in service.methods}
PAGE = "https://page.example"
# A value for each field that some RPC requires.
REQUIRED = {"topic": "otter", "query": "otter", "path": "notes/000.md", "session_id": "a/b c", "sequence": 1}
REQUIRED |= {"sequences": [1], "user_id": "u", "key": "k", "text": "Swims."}


def route(name):
    return f"/{METHODS[name].containing_service.full_name}/{name}"


def writes_of(documents):
    return [
        {"path": path, "content": base64.b64encode(text.encode()).decode()}
        for path, text in documents.items()
    ]


def refusal(reply):
    return reply.status_code, reply.json()["error"]["reason"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("http")
    options = ("--http-hosts", "sheaf.example", "--http-origins", PAGE, "--log-level", "error")
    with Command(home / "data").serving("--http-port", 0, *options, *key_options(home)) as process:
        yield process


@pytest.fixture
def http(server):
    """A writer, on a new collection with five notes, a session and a fact."""
    address, collection = f"http://{server.addresses['http']}", {"collection": uuid.uuid4().hex}
    with httpx2.Client(
        base_url=address, headers=bearer(WRITER), params=collection, trust_env=False, timeout=60
    ) as http:
        http.post(route("WriteDocuments"), json={"writes": writes_of(notes(5))}).raise_for_status()
        events = [{"role": "user", "content": text} for text in notes(30).values()]
        http.post(route("AppendEvents"), json={"sessionId": "a/b c", "events": events}).raise_for_status()
        http.post(route("PutFact"), json={"userId": "u", "key": "k", "text": "Dives."}).raise_for_status()
        yield http


@pytest.mark.parametrize("name", METHODS)
def test_every_rpc_answers_in_its_json_form_and_needs_a_key(http, name):
    fields = {
        field: value for field, value in REQUIRED.items() if field in METHODS[name].input_type.fields_by_name
    }
    assert refusal(http.post(route(name), json=fields, headers=bearer("unknown"))) == (401, "UNAUTHENTICATED")
    reply = http.post(route(name), json=fields)
    assert reply.status_code == 200, reply.text
    forms = [json_of(ParseDict(line, getattr(v1, f"{name}Response")())) for line in json_lines(reply.text)]
    assert forms == reply.text.strip().split("\n")


def test_a_stream_is_json_lines_that_resume_from_any_token(http):
    reply = http.post(
        route("CollectContext"), json={"topic": "otter", "maxDocs": 2, "max_output_chars": 2500}
    )
    batches = json_lines(reply.text)
    assert reply.headers["content-type"] == "application/x-ndjson"
    assert max(map(len, reply.text.split("\n"))) <= 2500
    assert sorted(document["path"] for batch in batches for document in batch["documents"]) == list(notes(5))
    token = batches[0]["batch"]["continuation_token"]
    rest = json_lines(http.post(route("CollectContext"), json={"continuation_token": token}).text)
    assert [batch["documents"] for batch in rest] == [batch["documents"] for batch in batches[1:]]


def test_a_stream_that_fails_late_ends_with_its_error(http):
    http.post(route("WriteDocuments"), json={"writes": writes_of({"z" * 1000 + ".md": "otter"})})
    reply = http.post(route("CollectContext"), json={"scope": "all", "max_output_chars": 1200})
    first, *_, last = json_lines(reply.text)
    assert (reply.status_code, bool(first["documents"]), last["error"]["reason"]) == (
        200,
        True,
        "BUDGET_TOO_SMALL",
    )


def test_the_context_routes_take_their_fields_from_the_url(http):
    assert http.get("/context/summary/a/b c").json()["stats"]["total_turns"] == 30
    view = http.get(
        "/context/compressed/a%2Fb%20c", params=http.params.merge({"max_tokens": 400, "template": "chatml"})
    )
    assert 0 < view.json()["token_count"] <= 400
    assert view.json()["prompt"].startswith("<|im_start|>")
    assert http.post("/context/force-compress/a/b c").json()["after"]["total_summaries"]
    assert refusal(http.get("/context/summary/gone")) == (404, "SESSION_NOT_FOUND")
    assert http.get("/context/force-compress/a/b c").status_code == 405


@pytest.mark.parametrize(
    ("name", "body", "status", "reason"),
    [
        ("CollectContext", "", 400, "TOPIC_REQUIRED"),
        ("CollectContext", '{"continuation_token": "abc"}', 400, "TOKEN_INVALID"),
        ("ReadDocument", '{"path": "gone.md"}', 404, "DOCUMENT_NOT_FOUND"),
        *(
            ("CollectContext", body, 400, "INVALID_ARGUMENT")
            for body in (
                *("{", "[]", b"\xff", '{"topics": 1}', '{"topic": 1}', r'{"topic": "\ud800"}'),
                *(
                    r'{"max_docs": "\ud800"}',
                    '{"max_docs": 1e999}',
                    '{"scope": {}}',
                    '{"filter": {"fields": 1}}',
                ),
                *(
                    '{"filter": {"tags": [null]}}',
                    '{"filter": {"modified_after": 1}}',
                    '{"topic": "a", "scope": 99}',
                ),
            )
        ),
        (
            "WriteDocuments",
            '{"writes": [{"path": "a.md", "content": "An otter swims here"}]}',
            400,
            "INVALID_ARGUMENT",
        ),
    ],
)
def test_an_error_has_its_status_and_reason(http, name, body, status, reason):
    assert refusal(http.post(route(name), content=body)) == (status, reason)


def test_a_request_over_32_mib_is_refused_whether_or_not_it_says_its_length(http):
    assert refusal(http.post(route("SearchText"), json={"query": "a" * (33 << 20)})) == (
        400,
        "LIMIT_EXCEEDED",
    )
    chunks = (b" " * (1 << 20) for _ in range(45))
    assert refusal(http.post(route("SearchText"), content=chunks)) == (400, "LIMIT_EXCEEDED")


def test_a_key_keeps_its_rights(http):
    ours, reader = {"collection": "ours"}, bearer(READER)
    http.post(route("WriteDocuments"), params=ours, json={"writes": writes_of(notes(1))})
    assert http.post(route("GetStatus"), params=ours, headers=reader).json()["document_count"] == 1
    assert refusal(http.post(route("GetStatus"), headers=reader)) == (403, "PERMISSION_DENIED")
    assert refusal(http.post(route("DeleteCollection"), params=ours, headers=reader)) == (
        403,
        "PERMISSION_DENIED",
    )
    assert http.post("/sheaf.internal.v1.MirrorService/WriteFiles").status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        *(({"host": host}, 200) for host in ("localhost:1", "[::1]:1", "Sheaf.example")),
        *(
            ({"host": host}, 403)
            for host in ("page.example", "localhost.page.example", "page.example@localhost")
        ),
        *(({"origin": origin}, 403) for origin in ("https://other.example", "null", "http://localhost:3000")),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"origin": PAGE, "sec-fetch-site": "cross-site"}, 200),
    ],
)
def test_only_listed_names_and_pages_get_in(http, headers, status):
    assert http.get("/context/summary/a/b c", headers=headers).status_code == status


def test_a_listed_page_passes_its_preflight_without_a_key(http):
    del http.headers["authorization"]
    asking = {
        "origin": PAGE,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
    }
    assert http.options(route("GetStatus"), headers=asking).headers["access-control-allow-origin"] == PAGE


def test_a_caller_that_hangs_up_while_sending_is_no_error_in_the_log(command):
    with command.serving("--http-port", 0) as process:
        host, port = process.addresses["http"].split(":")
        with socket.create_connection((host, int(port))) as caller:
            headers = f"Host: {host}\r\nContent-Length: 9\r\nExpect: 100-continue"
            caller.sendall(f"POST {route('GetStatus')} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            assert b"100 Continue" in caller.recv(100)
        process.terminate()
        assert "error" not in {line["level"] for line in json_lines(process.communicate()[1])}


def test_mutual_tls_holds_on_the_http_port(command, tmp_path):
    authority = Authority(tmp_path)
    identity, trust = authority.server(), ssl.create_default_context(cafile=authority.certificate)
    # The throwaway certificates have no key identifiers, which newer Pythons ask for.
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    tls = (
        "--tls-cert",
        identity.certificate,
        "--tls-key",
        identity.key,
        "--tls-client-ca",
        authority.certificate,
    )
    with command.serving("--http-port", 0, *tls) as process:
        place = process.addresses["http"] + route("ListCollections")
        for scheme in ("http", "https"):
            with pytest.raises(httpx2.TransportError):
                httpx2.post(f"{scheme}://{place}", verify=trust, trust_env=False)
        trust.load_cert_chain(*authority.client())
        assert httpx2.post(f"https://{place}", verify=trust, trust_env=False).status_code == 200
