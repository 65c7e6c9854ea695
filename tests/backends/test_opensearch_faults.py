"""Replies that are less than whole, and connections that need a certificate or a login."""

import base64
import json

import pytest

from sheaf_indexer.index.opensearch import transport
from tests.backends.proxy import Proxy, refusal
from tests.support.certificates import Authority
from tests.support.harness import error_of, reason_of
from tests.support.installed_servers import free_port
from tests.support.measures import paths_of

THREE = {"a.md": "otter", "b.md": "otter", "c.md": "otter"}


def withholding_last_item(proxy, item):
    """The last document of a bulk request never arrives, and `item` stands for it in the reply."""

    def answer(request):
        *lines, action, _ = request.body.splitlines(keepends=True)
        status, reply = proxy.forward(request._replace(body=b"".join(lines)))
        if item:
            reply["items"].append({"index": {"_id": json.loads(action)["index"]["_id"], **item}})
        return status, reply

    return answer


@pytest.mark.parametrize("item", [{"status": 503, "error": {"type": "unavailable_shards_exception"}}, None])
def test_a_bulk_item_that_failed_is_not_acknowledged_and_is_sent_again_later(proxied, proxy, direct, item):
    proxy.always("_bulk", withholding_last_item(proxy, item))
    assert reason_of(proxied.write, THREE) == "UNAVAILABLE"
    assert direct.find("otter") == list(THREE)


def test_only_the_items_refused_with_429_are_sent_again(proxied, proxy):
    proxy.on("_bulk", withholding_last_item(proxy, {"status": 429, "error": {"type": "rejected"}}))
    proxied.write(THREE)
    sent = [request.body.count(b"\n") // 2 for request in proxy.requests if "_bulk" in request.path]
    assert sent[:2] == [3, 1]
    assert proxied.find("otter") == list(THREE)


@pytest.mark.parametrize("fragment", ["_bulk", "_refresh", "_search"])
def test_429_is_waited_out(proxied, proxy, fragment):
    proxy.on(fragment, refusal(429, "rejected_execution_exception"), times=2)
    proxied.write(THREE)
    assert proxied.find("otter") == list(THREE)
    assert proxy.is_spent


def test_429_without_end_gives_unavailable(proxied, proxy, monkeypatch):
    monkeypatch.setattr(transport, "_BACK_OFF_SECONDS", (0.01, 0.01))
    proxy.always("_bulk", refusal(429, "rejected_execution_exception"))
    error = error_of(proxied.write, THREE)
    assert (error.reason, "429" in error.message) == ("UNAVAILABLE", True)
    proxy.heal()
    assert proxied.find("otter") == list(THREE)


@pytest.mark.parametrize("fragment", ['"aggs"', '"sort"', '"inner_hits"'])
@pytest.mark.parametrize(
    "flaw",
    [
        {"timed_out": True},
        {"_shards": {"total": 2, "successful": 1, "failed": 1}},
        {"_shards": {"total": 2, "successful": 1, "failed": 0}},
    ],
    ids=["timed out", "shard failed", "shard absent"],
)
def test_a_partial_search_is_an_error_and_is_not_cached(proxied, proxy, fragment, flaw):
    def partial(request):
        status, reply = proxy.forward(request)
        del reply["hits"]["hits"][1:]
        return status, reply | flaw

    proxied.write(THREE)
    proxy.always(fragment, partial)
    assert reason_of(proxied.walk, "otter") == "UNAVAILABLE"
    proxy.heal()
    assert paths_of(proxied.walk("otter")) == list(THREE)


def test_a_node_that_is_away_is_passed_over(join, opensearch):
    sheaf = join(opensearch_url=f"http://127.0.0.1:{free_port()},{opensearch.url}")
    for path, text in THREE.items():
        sheaf.write({path: text})
    assert sheaf.find("otter") == list(THREE)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "certificates")


@pytest.fixture
def secured(opensearch, authority):
    login = "Basic " + base64.b64encode(b"sheaf:p@ss,w/rd").decode()
    with Proxy(opensearch, authority.server()) as proxy:
        refuse = refusal(401, "security_exception")
        proxy.always("", lambda request: request.authorization != login and refuse(request))
        yield proxy


def logged_in(proxy, password="p%40ss%2Cw%2Frd"):
    return proxy.url.replace("//", f"//sheaf:{password}@")


def test_tls_with_a_login(join, secured, authority):
    sheaf = join(opensearch_url=logged_in(secured), opensearch_ca=str(authority.certificate))
    sheaf.write(THREE)
    assert sheaf.find("otter") == list(THREE)
    assert any("_search" in request.path for request in secured.requests)


def test_a_wrong_password_is_named_and_not_repeated(join, secured, authority):
    sheaf = join(opensearch_url=logged_in(secured, "hunter2"), opensearch_ca=str(authority.certificate))
    error = error_of(sheaf.write, THREE)
    assert "password" in error.message
    assert "hunter2" not in error.message


@pytest.mark.parametrize("trusted", ["the system's", "another", "a missing file"])
def test_nothing_is_sent_to_a_server_that_is_not_trusted(join, secured, tmp_path, trusted):
    ca = {"another": Authority(tmp_path / "other").certificate, "a missing file": tmp_path / "absent"}
    error = error_of(
        lambda: join(opensearch_url=logged_in(secured), opensearch_ca=str(ca.get(trusted, ""))).write(THREE)
    )
    assert "--opensearch-ca" in error.message
    assert not secured.requests


def test_a_certificate_for_another_host_is_refused(join, opensearch, authority):
    with Proxy(opensearch, authority.server(hosts=["elsewhere.invalid"])) as proxy:
        sheaf = join(opensearch_url=proxy.url, opensearch_ca=str(authority.certificate))
        assert "certificate" in error_of(sheaf.write, THREE).message
        assert not proxy.requests
