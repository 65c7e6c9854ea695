"""What the chart renders for given values, and which values it refuses."""

import json
from dataclasses import fields
from importlib.metadata import version

import pytest
import yaml

from sheaf_app.settings import Settings, variable_of
from tests.cluster.chart import (
    CHART,
    EXTERNAL_SERVERS,
    OTHER_OPTIONS,
    VARIANTS,
    container_of,
    of_kind,
    pod_templates,
    rendered,
    secret,
    selected,
    template,
)
from tests.cluster.tools import run


def variables(objects, name):
    return {
        entry["name"]: entry.get("value", entry.get("valueFrom"))
        for entry in container_of(objects, name)["env"]
    }


def rules(objects, name, direction):
    """Each port that the pod's policy opens, and to which of the release's pods."""
    (policy,) = (
        policy["spec"]
        for policy in of_kind(objects, "NetworkPolicy")
        if selected(objects, policy["spec"]["podSelector"]["matchLabels"]) == {name}
    )
    assert policy["policyTypes"] == ["Ingress", "Egress"]
    opened = {}
    for rule in policy.get(direction) or []:
        peers = rule.get("from") or rule.get("to") or []
        assert peers or direction == "egress", "a rule without peers admits everyone"
        pods = [peer["podSelector"].get("matchLabels", {}) for peer in peers if "podSelector" in peer]
        for port in rule["ports"]:
            opened[port["port"]] = {pod for labels in pods for pod in selected(objects, labels)}
    return opened


def test_the_chart_passes_helms_lint_and_has_the_packages_version():
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART)
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("sheaf-context")


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variable_is_a_setting(variant):
    """The services would ignore a misspelt one."""
    objects = rendered(VARIANTS[variant])
    given = {*variables(objects, "indexer"), *variables(objects, "assembler")}
    assert {name for name in given if name.startswith("SHEAF_")} <= set(map(variable_of, fields(Settings)))


def test_generated_secrets_differ_and_stay_in_their_secret():
    objects = rendered({})
    first, second = secret(objects, "sheaf-auth"), secret(rendered({}), "sheaf-auth")
    assert len({*first.values(), *second.values()}) == 10
    assert not [value for value in first.values() if value in str(objects)]


def test_secrets_of_the_operators_own_leave_nothing_to_chance():
    assert template(OTHER_OPTIONS) == template(OTHER_OPTIONS)
    assert not of_kind(rendered(OTHER_OPTIONS), "Secret")


def test_external_servers_are_known_to_the_indexers_alone():
    objects = rendered(EXTERNAL_SERVERS)
    indexer, assembler = variables(objects, "indexer"), variables(objects, "assembler")
    assert indexer["SHEAF_DATABASE_URL"] == {"secretKeyRef": {"name": "pg", "key": "url"}}
    assert indexer["SHEAF_OPENSEARCH_URL"] == {"secretKeyRef": {"name": "search", "key": "url"}}
    assert indexer["SHEAF_OPENSEARCH_SHARDS"] == "4"
    assert not {"SHEAF_DATABASE_URL", "SHEAF_OPENSEARCH_URL"} & assembler.keys()
    assert assembler["SHEAF_INDEXER"] == "dns:///sheaf-indexer-headless.agents.svc.cluster.local:7461"
    assert objects["Service", "sheaf-indexer-headless"]["spec"]["clusterIP"] == "None"
    assert objects["StatefulSet", "sheaf-indexer"]["spec"]["replicas"] == 3
    assert pod_templates(objects).keys() == {"indexer", "assembler"}
    assert rules(objects, "indexer", "egress").keys() == {53, 5432, 6379, 9200}
    assert rules(objects, "assembler", "egress").keys() == {53, 6379, 7461}


@pytest.mark.parametrize(
    ("models", "request_", "limit", "reaches_out"),
    [
        ({}, "512Mi", "2Gi", False),
        ({"embedding": "multilingual"}, "1408Mi", "2944Mi", False),
        ({"embedding": "english", "rerank": "english", "download": True}, "2048Mi", "3584Mi", True),
        ({"embedding": "small", "embeddingUrl": "https://models.example/v1"}, "768Mi", "2304Mi", True),
    ],
)
def test_the_indexer_alone_gets_the_models_and_the_memory_for_them(models, request_, limit, reaches_out):
    objects = rendered({"models": models})
    resources = container_of(objects, "indexer")["resources"]
    assert (resources["requests"], resources["limits"]) == (
        {"cpu": "500m", "memory": request_},
        {"memory": limit},
    )
    assert variables(objects, "indexer").get("SHEAF_EMBEDDING_MODEL") == models.get("embedding")
    assert "SHEAF_EMBEDDING_MODEL" not in variables(objects, "assembler")
    assert (443 in rules(objects, "indexer", "egress"), 443 in rules(objects, "assembler", "egress")) == (
        reaches_out,
        False,
    )


def test_network_policies_open_only_what_is_needed():
    objects = rendered({"networkPolicy": {"assemblerClients": [], "indexerClients": []}})
    assert rules(objects, "assembler", "ingress") == {7464: set()}
    assert rules(objects, "indexer", "ingress") == {7461: {"assembler"}, 7464: set()}
    assert rules(objects, "redis", "ingress") == {6379: {"assembler", "indexer"}}
    assert rules(objects, "assembler", "egress") == {53: set(), 7461: {"indexer"}, 6379: {"redis"}}
    assert rules(objects, "indexer", "egress") == {53: set(), 6379: {"redis"}}
    assert rules(objects, "redis", "egress") == {}


def test_budgets_and_the_autoscaler_find_their_pods():
    objects = rendered({})
    for role in ("assembler", "indexer"):
        budget = objects["PodDisruptionBudget", f"sheaf-{role}"]
        assert selected(objects, budget["spec"]["selector"]["matchLabels"]) == {role}
    target = objects["HorizontalPodAutoscaler", "sheaf-assembler"]["spec"]["scaleTargetRef"]
    # Else each upgrade would undo the autoscaler's work.
    assert "replicas" not in objects[target["kind"], target["name"]]["spec"]


def test_monitoring_objects_carry_the_files():
    wanted = {"podMonitor": True, "alerts": True, "dashboard": True, "labels": {"release": "prometheus"}}
    objects, folder = rendered({"monitoring": wanted}), CHART / "monitoring"
    alerts, monitor = objects["PrometheusRule", "sheaf-alerts"], objects["PodMonitor", "sheaf-metrics"]
    assert alerts["spec"] == yaml.safe_load((folder / "alerts.yaml").read_text())
    assert alerts["metadata"]["labels"]["release"] == monitor["metadata"]["labels"]["release"] == "prometheus"
    assert selected(objects, monitor["spec"]["selector"]["matchLabels"]) >= {"indexer", "assembler"}
    dashboard = objects["ConfigMap", "sheaf-dashboard"]["data"]["sheaf.json"]
    assert json.loads(dashboard) == json.loads((folder / "dashboard.json").read_text())


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"indexer": {"replicas": 2}}, "needs postgres.urlSecret.name"),
        ({"indexer": {"persistence": {"enabled": False}}}, "the store would be lost"),
        ({"tls": {"mutual": True}}, "need tls.enabled"),
        ({"tls": {"enable": True}}, "enable"),
        ({"auth": {"existingSecret": "ours", "signingKeys": ["k" * 16]}}, "replaces the other auth values"),
        ({"auth": {"serviceKeys": ["short"]}}, "serviceKeys"),
        ({"auth": {"signingKeys": ["a-comma,would-split-it"]}}, "signingKeys"),
        ({"auth": {"redisPassword": "this@would/break-the-url"}}, "redisPassword"),
        ({"auth": {"apiKeys": [{"key": "k" * 16, "access": "read"}]}}, "collections"),
        ({"assembler": {"workers": 0}}, "needs assembler.resources.limits.cpu"),
        ({"assembler": {"autoscaling": {"minReplicas": 9}}}, "above maxReplicas"),
        ({"assembler": {"resources": {"requests": None}}}, "needs assembler.resources.requests.cpu"),
        ({"models": {"embeddingUrl": "http://models"}}, "needs models.embedding"),
        (
            {"models": {"rerank": "english"}, "indexer": {"resources": {"limits": {"memory": "2G"}}}},
            "in Mi or Gi",
        ),
        ({"postgres": {"caSecret": {"name": "ca"}}}, "postgres.caSecret needs"),
    ],
)
def test_wrong_values_are_refused(values, complaint):
    assert complaint in template(values, fails=True)
