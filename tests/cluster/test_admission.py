"""A real API server takes the chart under the restricted Pod Security profile, and upgrades keep its secrets."""

import json

import pytest

from tests.cluster.chart import CHART, VARIANTS, by_name, container_of, pod_templates, rendered, secret


def pods_of(objects):
    """What the controllers would make."""
    for name, template in pod_templates(objects).items():
        volumes = template["spec"].get("volumes", [])
        if name == "indexer" and "volumeClaimTemplates" in str(objects):
            volumes = [*volumes, {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        metadata, spec = {**template["metadata"], "name": name}, {**template["spec"], "volumes": volumes}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def held(api_server, namespace):
    listed = api_server.run("kubectl", "get", "secret,deploy,sts", "-n", namespace, "-o", "json")
    return by_name(json.loads(listed)["items"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_chart_and_its_pods_are_admitted(api_server, variant):
    namespace = api_server.restricted_namespace()
    objects = rendered(VARIANTS[variant], namespace)
    everything = [*objects.values(), *pods_of(objects)]
    assert api_server.admit(namespace, everything).count("created (server dry run)") == len(everything)


def test_a_pod_that_may_gain_privileges_is_refused(api_server):
    namespace = api_server.restricted_namespace()
    objects = rendered({}, namespace)
    container_of(objects, "assembler")["securityContext"]["allowPrivilegeEscalation"] = True
    assert 'would violate PodSecurity "restricted' in api_server.admit(
        namespace, objects.values(), fails=True
    )
    assert '"assembler" is forbidden' in api_server.admit(namespace, pods_of(objects), fails=True)


def test_an_upgrade_keeps_generated_secrets_and_replaces_pods_only_for_a_changed_one(api_server):
    namespace = api_server.restricted_namespace()

    def released(*flags):
        notes = api_server.run("helm", "upgrade", "--install", "sheaf", CHART, "-n", namespace, *flags)
        assert f"dns:///sheaf-assembler-headless.{namespace}.svc.cluster.local:7460" in notes
        objects = held(api_server, namespace)
        secrets = {name: secret(objects, f"sheaf-{name}") for name in ("auth", "tls", "client-tls")}
        return secrets, pod_templates(objects)

    secrets, pods = released("--set", "tls.enabled=true")
    assert released("--set", "tls.enabled=true") == (secrets, pods)

    signing_keys = ["a-new-signing-key-0001", secrets["auth"]["signing-keys"]]
    rotated, new_pods = released(
        "--reuse-values", "--set-json", f"auth.signingKeys={json.dumps(signing_keys)}"
    )
    assert rotated == secrets | {"auth": secrets["auth"] | {"signing-keys": ",".join(signing_keys)}}
    assert {name for name in pods if pods[name] != new_pods[name]} == {"assembler", "indexer"}


def test_the_commands_in_the_notes_fetch_the_key_and_certificates(api_server, tmp_path):
    namespace = api_server.restricted_namespace()
    mutual = ("--set", "tls.enabled=true,tls.mutual=true")
    notes = api_server.run("helm", "install", "sheaf", CHART, "-n", namespace, *mutual)
    fetching = [line for line in notes.splitlines() if "get secret" in line]
    script = "\n".join([*fetching, 'printf %s "$SHEAF_API_KEY"'])
    key = api_server.run("sh", "-c", script, cwd=tmp_path)
    objects = held(api_server, namespace)
    assert key == secret(objects, "sheaf-auth")["api-key"]
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == secret(objects, "sheaf-client-tls")
