"""The chart's CronJob: its own command line, run with its own ServiceAccount on the real API server."""

import pytest
import yaml

from dev import dra_objects as dra
from dev.process import wait_for
from tests.builders import GPU, cli, node, pod
from tests.cluster.helpers import define_kind, namespace
from tests.commands.running import workload
from tests.helm import CHART, helm

HOME, NAME = "gpus", "gpu-policy-pending"
POLICY = {"workloads": [{"group": "example.com", "resource": "trainers"}], "ignoreSources": ["volumes"]}


def rendered(**values):
    text = helm("template", CHART, "--namespace", HOME, values={"policy": POLICY, **values}).stdout
    return [obj for obj in yaml.safe_load_all(text) if obj]


@pytest.fixture(scope="module")
def objects(real_programs):
    return rendered(pending={"enabled": True}, commonLabels={"team": "infra"})


def test_it_adds_only_objects_of_its_own_and_the_service_does_not_select_its_pod(objects):
    others = [obj for obj in objects if obj["metadata"]["name"] != NAME]
    assert others == rendered(commonLabels={"team": "infra"}) == rendered(commonLabels={"team": "infra"}, pending=None)
    by_kind = {obj["kind"]: obj["spec"] for obj in objects if "spec" in obj}
    labels = by_kind["CronJob"]["jobTemplate"]["spec"]["template"]["metadata"]["labels"]
    assert not by_kind["Service"]["selector"].items() <= labels.items()


def test_its_command_has_every_right_that_it_needs(plane, objects):
    plane.add_nodes(node("t4-1", "Tesla-T4", 1), node("by-claim"))
    define_kind(plane, "example.com", "Trainer")
    define_kind(plane, "kueue.x-k8s.io", "Workload", version="v1beta2")
    plane.apply(namespace(HOME, **{"pod-security.kubernetes.io/warn": "restricted"}))
    ours = [obj for obj in objects if obj["metadata"]["name"] == NAME or obj["kind"] == "ConfigMap"]
    assert plane.apply(*ours).stderr == ""
    one = dra.template("one", dra.ask())
    plane.apply(*dra.CLASSES, dra.resource_slice("by-claim", dra.card("l4")), one, dra.claiming("first", one))
    plane.bound_node("first")
    plane.apply(workload("web", limits={GPU: 2}), dra.claiming("second", one), pod("runs"))
    wait_for(lambda: sum("conditions" in p["status"] for p in plane.api.items("/api/v1/pods")) == 4, "the scheduler")

    (job,) = (obj["spec"]["jobTemplate"]["spec"]["template"]["spec"] for obj in objects if obj["kind"] == "CronJob")
    token = plane.kubectl("-n", HOME, "create", "token", job["serviceAccountName"]).stdout.strip()
    kubeconfig = plane.write_kubeconfig("pending", token)
    for _ in range(2):
        done = cli(*job["containers"][0]["args"], "--kubeconfig", kubeconfig)
        assert (done.exit_code, done.stderr) == (0, f"note: using the policy in ConfigMap {HOME}/gpu-policy\n")
    assert "1 DRA GPU, with none free on node by-claim. Held by Pod default/first" in done.stdout
    (event,) = plane.api.items("/api/v1/events", fieldSelector="reason=GPUWorkloadStuck")
    assert (event["involvedObject"]["name"], event["count"]) == ("web", 2)
