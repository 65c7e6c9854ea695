"""The services and Redis, run as the chart renders them."""

import pytest
import redis
from cryptography import x509

from sheaf.errors import Reason
from sheaf.rpc.tls import Tls
from tests.cluster.chart import MUTUAL_TLS, container_of, pod_templates, rendered, secret
from tests.cluster.containers import from_chart
from tests.cluster.loopback import FACT
from tests.support.harness import reason_of
from tests.support.processes import eventually, write_folder


def await_probes(running, objects):
    for role in ("indexer", "assembler"):
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            probe = container_of(objects, role)[kind]
            eventually(lambda role=role, probe=probe: running.passes(role, probe))


def redis_of(running):
    return redis.Redis.from_url(running.environment("assembler")["SHEAF_REDIS_URL"])


def test_default_values_collect_behind_generated_secrets_and_drain(deploy):
    objects = rendered({})
    running, key = deploy(from_chart(objects)), secret(objects, "sheaf-auth")["api-key"]
    await_probes(running, objects)
    running.write(api_key=key)
    assert FACT in running.collect(api_key=key)
    assert reason_of(running.write) == reason_of(running.collect) == Reason.UNAUTHENTICATED

    with redis_of(running) as cache:
        assert cache.keys("sheaf:*")
        assert cache.config_get("maxmemory") == {"maxmemory": str(256 << 20)}
    stranger = redis.Redis.from_url(f"redis://{running.address('redis', 6379)}")
    with stranger, pytest.raises(redis.AuthenticationError):
        stranger.ping()

    assembler, process = container_of(objects, "assembler"), running.processes["assembler"]
    process.terminate()
    eventually(lambda: not running.passes("assembler", assembler["readinessProbe"]))
    assert running.passes("assembler", assembler["livenessProbe"])
    assert FACT in running.collect(api_key=key)
    assert process.wait(pod_templates(objects)["assembler"]["spec"]["terminationGracePeriodSeconds"]) == 0


@pytest.mark.parametrize("values", [{"tls": {"enabled": True}}, MUTUAL_TLS], ids=["tls", "mutual"])
def test_with_tls_probes_pass_and_every_hop_is_encrypted(deploy, tmp_path, values):
    objects = rendered(values)
    running, key = deploy(from_chart(objects)), secret(objects, "sheaf-auth")["api-key"]
    await_probes(running, objects)
    files = write_folder(tmp_path, secret(objects, "sheaf-client-tls"))
    anonymous = Tls(ca=str(files / "ca.crt"))
    tls = (
        Tls(str(files / "tls.crt"), str(files / "tls.key"), anonymous.ca)
        if values is MUTUAL_TLS
        else anonymous
    )
    running.write(api_key=key, tls=tls)
    assert FACT in running.collect(api_key=key, tls=tls)
    lesser = anonymous if values is MUTUAL_TLS else None
    for call in (running.write, running.collect):
        assert reason_of(call, api_key=key, tls=lesser) == Reason.UNAVAILABLE
    with redis_of(running) as cache:
        assert cache.keys("sheaf:*")
        assert cache.config_get("port") == {"port": "0"}

    # On loopback these names are replaced, so no handshake has checked them all.
    certificate = x509.load_pem_x509_certificate(secret(objects, "sheaf-tls")["tls.crt"].encode())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    hosts = {address.split(":")[0] for pod in running.containers.values() for address in pod.addresses}
    assert hosts <= set(names.get_values_for_type(x509.DNSName))


def test_given_keys_replace_the_generated_one(deploy):
    reader, writer = "a-key-that-only-reads", "a-key-that-also-writes"
    keys = [
        {"key": reader, "collections": ["default"], "access": "read"},
        {"key": writer, "collections": ["*"], "access": "write"},
    ]
    auth = {"apiKeys": keys, "serviceKeys": ["the-new-service-key", "the-old-service-key"]}
    objects = rendered({"auth": auth, "assembler": {"workers": 2}})
    assert "api-key" not in secret(objects, "sheaf-auth")
    running = deploy(from_chart(objects))
    await_probes(running, objects)
    assert reason_of(running.write, api_key=reader) == Reason.PERMISSION_DENIED
    running.write(api_key=writer)
    assert all(FACT in running.collect(api_key=reader) for _ in range(8))
