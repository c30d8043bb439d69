"""What deploy/monitoring/ renders, against the install and the manual."""

import json
import re
import subprocess

import pytest
import yaml

from dev.programs import ROOT, program
from tests.builders import cli, policy
from tests.monitoring.harness import ALERTS, MONITORING
from webhook.server.metrics import Metrics
from webhook.server.state import State

MANUAL = (ROOT / "docs/platform/monitoring.md").read_text()


def by_kind(text):
    return {obj["kind"]: obj for obj in yaml.safe_load_all(text) if obj}


@pytest.fixture(scope="module")
def rendered(real_programs):
    return by_kind(subprocess.check_output([program("kubectl"), "kustomize", MONITORING], text=True))


def test_the_monitor_scrapes_the_installed_service_under_the_job_that_alerts_name(rendered):
    service, monitor = by_kind(cli("manifests").stdout)["Service"], rendered["ServiceMonitor"]
    labels, (endpoint,) = service["metadata"]["labels"], monitor["spec"]["endpoints"]
    assert monitor["metadata"]["namespace"] == service["metadata"]["namespace"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert {port["name"]: port["port"] for port in service["spec"]["ports"]}[endpoint["port"]] == 8080
    jobs = re.findall(r'job=\\"(.+?)\\"', json.dumps(rendered["PrometheusRule"]))
    assert set(jobs) == {labels[monitor["spec"]["jobLabel"]]}


def test_the_dashboard_is_in_a_config_map_for_grafanas_sidecar(rendered):
    config_map = rendered["ConfigMap"]
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config_map["data"]["gpu-policy.json"]) == json.loads((MONITORING / "dashboard.json").read_text())


def test_the_manual_has_a_row_for_each_alert():
    assert re.findall(r"(?m)^\| `(GPUPolicy\w+)`", MANUAL) == ALERTS


def test_the_manual_has_a_row_for_each_metric():
    page = Metrics(State(policy(), None, "gpu-policy")).render().decode()
    names = set(re.findall(r"(?m)^# TYPE (gpu_policy_(?!process_)\w+)(?<!_created) ", page))
    assert names
    assert names <= set(re.findall(r"(?m)^\| `(gpu_policy_\w+)`", MANUAL))
