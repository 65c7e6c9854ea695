"""The dashboard and the alerts ask for what the services export, and each alert fires when it should."""

import json
import re

import pytest
import yaml

from sheaf.errors import Reason
from tests.cluster.chart import CHART, rendered, secret
from tests.cluster.containers import from_chart
from tests.cluster.tools import run
from tests.support.harness import reason_of

ALERTS = CHART / "monitoring" / "alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
PANELS = json.loads((CHART / "monitoring" / "dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
ADDED_BY_PROMETHEUS = {"job", "instance"}

CALLS = 'sheaf_requests_total{role="assembler",code="%s"}'
COLLECTS = 'sheaf_request_seconds_bucket{method="CollectContext",le="%s"}'
INDEXER_READY = 'sheaf_ready{role="indexer"}'
HEALTHY = {
    INDEXER_READY: "1x20",
    'sheaf_ready{role="assembler"}': "1x20",
    CALLS % "OK": "0+100x20",
    CALLS % "INVALID_ARGUMENT": "0+50x20",
    CALLS % "UNAVAILABLE": "0+1x20",
    CALLS % "RESOURCE_EXHAUSTED": "0+1x20",
    COLLECTS % "1.0": "0+99x20",
    COLLECTS % "2.5": "0+100x20",
    COLLECTS % "+Inf": "0+100x20",
    "sheaf_index_lag_entries": "5000x5 0 5000x5 0 5000x5 0",
    "sheaf_redis_down": "0x20",
}
TROUBLES = {
    "SheafMissing": {INDEXER_READY: "1 stale"},
    "SheafNotReady": {INDEXER_READY: "0x20"},
    "SheafFailingCalls": {CALLS % "UNAVAILABLE": "0+10x20"},
    "SheafExhausted": {CALLS % "RESOURCE_EXHAUSTED": "0+20x20"},
    "SheafSlowCollects": {COLLECTS % "1.0": "0+80x20"},
    "SheafIndexBehind": {"sheaf_index_lag_entries": "5000x20"},
    "SheafWithoutRedis": {"sheaf_redis_down": "1x20"},
}


def test_every_metric_and_label_that_is_asked_for_is_exported(deploy):
    objects = rendered({})
    running, key = deploy(from_chart(objects)), secret(objects, "sheaf-auth")["api-key"]
    running.write(api_key=key)
    for _ in ("miss", "hit"):
        running.collect(api_key=key)
    samples = running.samples("indexer")
    # A labelled series appears only once it has counted something, here a retry.
    running.processes["indexer"].kill()
    assert reason_of(running.collect, api_key=key) == Reason.UNAVAILABLE
    samples += running.samples("assembler")

    for query in [*QUERIES, *(rule["expr"] for rule in RULES)]:
        selectors = re.findall(r"\b((?:sheaf|process)_\w+)(\{.*?\})?", query)
        assert selectors, query
        grouped = {label for labels in re.findall(r"by \((.*?)\)", query) for label in labels.split(", ")}
        for name, matchers in selectors:
            labels = (grouped | set(re.findall(r'(\w+)[=!]~?=?"', matchers))) - ADDED_BY_PROMETHEUS
            # No test here sheds a call.
            values = set(re.findall(r'(\w+)="(\w+)"', matchers)) - {("code", "RESOURCE_EXHAUSTED")}
            assert any(
                sample.name == name and labels <= sample.labels.keys() and values <= sample.labels.items()
                for sample in samples
            ), query


def test_the_dashboards_queries_are_valid(tmp_path):
    rules = [
        {"record": f"query_{number}", "expr": query.replace("$__rate_interval", "5m")}
        for number, query in enumerate(QUERIES)
    ]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    checked = run("promtool", "check", "rules", tmp_path / "rules.yaml")
    assert f"{len(QUERIES)} rules found" in checked


@pytest.mark.parametrize("alert", [None, *(rule["alert"] for rule in RULES)])
def test_each_trouble_fires_its_own_alert_alone(tmp_path, alert):
    series = HEALTHY | (TROUBLES[alert] if alert else {})
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "19m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    given = [{"series": name, "values": values} for name, values in series.items()]
    test = {
        "rule_files": [str(ALERTS)],
        "tests": [{"interval": "1m", "input_series": given, "promql_expr_test": [check]}],
    }
    (tmp_path / "test.yaml").write_text(json.dumps(test))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.yaml")
