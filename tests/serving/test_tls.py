"""TLS and mutual TLS, from a client and between the services."""

from contextlib import closing

import pytest

from sheaf.rpc.channel import Channel
from sheaf.rpc.tls import Tls
from tests.support.certificates import Authority
from tests.support.client import Client
from tests.support.harness import reason_of
from tests.support.probes import is_serving


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "trusted")


def options_of(identity):
    return "--tls-cert", identity.certificate, "--tls-key", identity.key


def client_of(stage, addresses, authority=None, identity=("", ""), name=""):
    tls = authority and Tls(*map(str, identity), ca=str(authority.certificate), server_name=name)
    links = [Channel(addresses[role], role, tls=tls, retries=False) for role in ("indexer", "assembler")]
    return Client(*(stage.enter_context(closing(channel)) for channel in links))


def assert_refused(client):
    assert reason_of(client.call, "ListCollections") == "UNAVAILABLE"
    assert reason_of(client.batch, topic="otter") == "UNAVAILABLE"


def test_a_client_must_speak_tls_and_trust_the_server(stage, authority, tmp_path):
    addresses = stage.serve("", *options_of(authority.server()), "--health-port", 0).addresses
    client = client_of(stage, addresses, authority)
    client.write({"a.md": b"otter"})
    assert client.batch(topic="otter").batch.matched_total == 1
    assert_refused(client_of(stage, addresses))
    assert_refused(client_of(stage, addresses, Authority(tmp_path / "other")))
    assert_refused(client_of(stage, addresses, authority, name="another-name"))
    assert is_serving(addresses["health"])


def test_mutual_tls_holds_at_both_ports_and_between_them(stage, authority, tmp_path):
    trust = ("--tls-ca", authority.certificate, "--tls-client-ca", authority.certificate)
    indexer, assembler = stage.apart(1, *options_of(authority.server()), *trust)
    addresses = indexer.addresses | assembler.addresses
    client = client_of(stage, addresses, authority, authority.client())
    client.write({"a.md": b"otter"})
    assert client.batch(topic="otter").batch.matched_total == 1
    other = Authority(tmp_path / "other")
    assert_refused(client_of(stage, addresses, authority))
    assert_refused(client_of(stage, addresses, authority, other.client()))

    channel = ("--indexer", addresses["indexer"], "--tls-ca", authority.certificate)
    stranger = stage.serve("assembler", *channel, *options_of(other.server()), "--health-port", 0)
    assert not is_serving(stranger.addresses["health"])


def test_a_key_of_another_certificate_is_named_at_the_start(command, authority):
    mismatched = authority.server()._replace(key=authority.client().key)
    ports = ("--indexer-port", 0, "--assembler-port", 0)
    assert str(mismatched.key) in command.run("serve", *ports, *options_of(mismatched), status=1).stderr
