"""The Helm chart, and the values that it is tested with."""

import base64
import json
import os

import yaml

from tests.cluster.tools import run
from tests.support.processes import ROOT

CHART = ROOT / "deploy" / "helm" / "sheaf"
MUTUAL_TLS = {"tls": {"enabled": True, "mutual": True}}
EXTERNAL_SERVERS = {
    "indexer": {"replicas": 3, "persistence": {"enabled": False}},
    "postgres": {"urlSecret": {"name": "pg"}, "caSecret": {"name": "pg-ca"}},
    "opensearch": {"urlSecret": {"name": "search"}, "caSecret": {"name": "search-ca"}, "shards": 4},
    "redis": {"urlSecret": {"name": "cache"}},
}
_PLACED = {
    "podAnnotations": {"team": "search"},
    "nodeSelector": {"pool": "agents"},
    "tolerations": [{"key": "dedicated", "operator": "Exists"}],
}
OTHER_OPTIONS = {
    "image": {"digest": "sha256:" + "0" * 64, "pullSecrets": ["registry"]},
    "fullnameOverride": "n" * 40,
    "listenHost": "::",
    "auth": {"existingSecret": "our-keys"},
    "tls": {"enabled": True, "existingSecret": "our-tls"},
    "indexer": {"persistence": {"storageClass": "fast"}, **_PLACED},
    "assembler": {
        "autoscaling": {"enabled": False},
        "http": {"enabled": True, "hosts": ["sheaf.example"]},
        "extraEnv": [{"name": "TZ", "value": "UTC"}],
        **_PLACED,
    },
    "redis": _PLACED,
    "networkPolicy": {"assemblerClients": [], "scrapers": [], "extraEgress": [{"ports": [{"port": 443}]}]},
    "monitoring": {"dashboard": True},
    "models": {
        "embedding": "english",
        "rerank": "any",
        "rerankUrl": "https://rerank.example/v1",
        "keySecret": {"name": "models"},
        "download": True,
    },
    "tracing": {"otlpEndpoint": "collector:4317"},
}
VARIANTS = {"default": {}, "tls": MUTUAL_TLS, "external": EXTERNAL_SERVERS, "options": OTHER_OPTIONS}


def template(values, namespace="agents", **options):
    arguments = ("template", "sheaf", CHART, "--namespace", namespace, "--values", "-")
    return run("helm", *arguments, "--kubeconfig", os.devnull, input=json.dumps(values), **options)


def rendered(values, namespace="agents"):
    """Maps each object's kind and name to it."""
    return by_name(filter(None, yaml.safe_load_all(template(values, namespace))))


def by_name(objects):
    return {(item["kind"], item["metadata"]["name"]): item for item in objects}


def of_kind(objects, *kinds):
    return [item for (kind, _), item in objects.items() if kind in kinds]


def pod_templates(objects):
    templates = [workload["spec"]["template"] for workload in of_kind(objects, "StatefulSet", "Deployment")]
    return {template["spec"]["containers"][0]["name"]: template for template in templates}


def container_of(objects, name):
    return pod_templates(objects)[name]["spec"]["containers"][0]


def selected(objects, labels):
    """The names of the pods that have these labels."""
    pods = pod_templates(objects)
    return {name for name, pod in pods.items() if labels.items() <= pod["metadata"]["labels"].items()}


def secret(objects, name):
    return {key: base64.b64decode(value).decode() for key, value in objects["Secret", name]["data"].items()}
