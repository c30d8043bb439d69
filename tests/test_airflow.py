"""The Airflow example, with the real provider. Airflow lives in a virtual environment of its own."""

import json
import os
import re
import subprocess
import textwrap

import pytest
import yaml

from dev.programs import ROOT
from dev.webhook_server import WebhookServer
from tests.builders import GPU_TAINT, cli, node, write
from tests.clients import client_python

EXAMPLE = ROOT / "examples/airflow"
NODES = [
    node("cpu"),
    node("t4", "Tesla-T4", 4, taints=[GPU_TAINT]),
    node("a100", "NVIDIA-A100-SXM4-80GB", 8, taints=[GPU_TAINT]),
    node("h100", "NVIDIA-H100-80GB-HBM3", 8, taints=[GPU_TAINT]),
]
HEADER = """
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG, task
from kubernetes.client import V1ResourceRequirements

def gpus(count):
    return V1ResourceRequirements(limits={"nvidia.com/gpu": count})
"""


@pytest.fixture(scope="module")
def dag_pods(tmp_path_factory):
    """Runs the example's script."""
    python = client_python("airflow", "apache-airflow-providers-cncf-kubernetes")
    settings = {
        "AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow-home")),
        "AIRFLOW__METRICS__OTEL_ON": "False",
        "AIRFLOW__METRICS__STATSD_ON": "False",
        "AIRFLOW__TRACES__OTEL_ON": "False",
        "OTEL_SDK_DISABLED": "true",
        "DO_NOT_TRACK": "1",
        "SCARF_ANALYTICS": "false",
    }

    def run(*arguments, status=0):
        command = [python, EXAMPLE / "dag_pods.py", *arguments]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return done

    return run


def check(pods, folder):
    nodes = write(folder / "fleet.yaml", *NODES)
    done = cli("check", "-", "--policy", EXAMPLE / "policy.yaml", "--nodes", nodes, "--output=json", stdin=pods)
    results = json.loads(done.stdout)["results"]
    return done.exit_code, [(r["namespace"], r["name"], [f["code"] for f in r["findings"]]) for r in results]


@pytest.mark.clients
def test_the_examples_pods_are_placed(dag_pods, plane):
    prepare, train = json.loads(dag_pods(EXAMPLE / "train_dag.py").stdout)["items"]
    assert not any(train["spec"].get(field) for field in ("tolerations", "affinity", "nodeSelector"))
    policy = ("--policy", EXAMPLE / "policy.yaml")
    plane.add_nodes(*NODES)
    plane.kubectl("create", "namespace", "airflow")
    with WebhookServer("--kubeconfig", plane.kubeconfig, *policy) as server:
        server.register(plane, *policy)
        plane.create_pod(prepare)
        admitted = plane.create_pod(train)
    assert "model-training" in admitted["metadata"]["annotations"]["gpu-policy/applied"]
    assert plane.bound_node("train", "airflow") == "a100"
    assert plane.bound_node("prepare", "airflow") == "cpu"


@pytest.mark.clients
def test_the_examples_pods_pass_check(dag_pods, tmp_path):
    pods = dag_pods(EXAMPLE / "train_dag.py").stdout
    assert check(pods, tmp_path) == (0, [("airflow", "prepare", []), ("airflow", "train", [])])


@pytest.mark.clients
def test_a_folder_of_dags_is_judged_by_the_rules_for_their_labels(dag_pods, tmp_path):
    (tmp_path / "shared.py").write_text("IMAGE = 'example.com/train:1.0'")
    body = """
from shared import IMAGE
print("a DAG file may print")
with DAG("train_model", params={"gpus": 6}):
    KubernetesPodOperator(task_id="big", image=IMAGE, container_resources=gpus("8"), do_xcom_push=True)
    KubernetesPodOperator(task_id="templated", image=IMAGE, container_resources=gpus("{{ params.gpus }}"))
    KubernetesPodOperator(task_id="unknown", image=IMAGE, container_resources=gpus("{{ var.value.gpus }}"))
    KubernetesPodOperator.partial(task_id="sweep", image=IMAGE).expand(container_resources=[gpus("1"), gpus("0.5")])
    KubernetesPodOperator.partial(task_id="late", image=IMAGE).expand(arguments=task(task_id="plan")(lambda: [])())
with DAG("other"):
    KubernetesPodOperator(task_id="free", image=IMAGE, container_resources=gpus("8"), arguments=["{{ ds }}"])
"""
    (tmp_path / "dags.py").write_text(HEADER + body)
    done = dag_pods(tmp_path, "--namespace", "team")
    assert "train_model.unknown is left out" in done.stderr
    assert "train_model.late is left out" in done.stderr
    status, results = check(done.stdout, tmp_path)
    assert status == 1
    assert sorted(results) == [
        ("team", "big", ["too-many-gpus"]),
        ("team", "free", []),
        ("team", "sweep", []),
        ("team", "sweep", ["fractional-gpu"]),
        ("team", "templated", ["too-many-gpus"]),
    ]


@pytest.mark.clients
@pytest.mark.parametrize(
    ("body", "message"), [("import not_installed", "not_installed"), ("", "has no KubernetesPodOperator task")]
)
def test_a_broken_or_empty_dag_file_is_an_error(dag_pods, tmp_path, body, message):
    (tmp_path / "dag.py").write_text(HEADER + body)
    done = dag_pods(tmp_path, status=1)
    assert message in done.stderr
    assert not done.stdout


def test_the_manual_shows_the_example():
    blocks = dict(re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs/authors/airflow.md").read_text()))
    assert textwrap.indent(blocks["python"], "    ") in (EXAMPLE / "train_dag.py").read_text()
    assert yaml.safe_load(blocks["yaml"]) == yaml.safe_load((EXAMPLE / "policy.yaml").read_text())
