"""The three commands with --cluster, on one real control plane."""

import json

import pytest

from dev.process import wait_for
from tests.builders import GPU, cli, node, pod, policy_text, write
from tests.commands.running import workload
from webhook.cluster import api

T4, A100 = "Tesla-T4", "NVIDIA-A100-SXM4-40GB"
WANTS_T4 = {"annotations": {"gpu-policy/models": "t4"}, "nodeSelector": {"nvidia.com/gpu.product": T4}}


def definition(kind, group, version):
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    versions = [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions,
        },
    }


@pytest.fixture(scope="module")
def cluster(module_plane):
    custom = [
        ("Notebook", "kubeflow.org", "v1"),
        ("MPIJob", "kubeflow.org", "v2beta1"),
        ("Trainer", "example.com", "v1"),
    ]
    plane = module_plane
    plane.add_nodes(node("t4-1", T4, 2), node("a100-1", A100, 8), node("cpu-1"))
    plane.apply(workload("web", replicas=2, **WANTS_T4), *(definition(*each) for each in custom))
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    plane.apply(*(workload("mine", kind, f"{group}/{version}", **WANTS_T4) for kind, group, version in custom))
    for name in ("busy", "done"):
        plane.create_pod(pod(name, limits={GPU: 3}, nodeName="a100-1"))
    finished = {"status": {"phase": "Succeeded"}}
    path = "/api/v1/namespaces/default/pods/done/status"
    plane.api.call("PATCH", path, finished, content_type="application/merge-patch+json")
    on_t4 = "spec.nodeName=t4-1"
    wait_for(lambda: len(list(plane.api.items("/api/v1/pods", fieldSelector=on_t4))) == 2, "the replicas")
    return plane


@pytest.fixture
def run(cluster, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)  # so that lists take several pages
    return lambda *arguments: cli(*arguments, "--cluster", "--kubeconfig", cluster.kubeconfig)


@pytest.fixture
def no_t4(tmp_path):
    workloads = [{"group": "example.com", "resource": "trainers"}]
    path = tmp_path / "policy.yaml"
    path.write_text(policy_text(workloads=workloads, rules=[{"name": "no-t4", "forbiddenModels": ["t4"]}]))
    return path


def account(cluster, name, resources):
    """A kubeconfig that may list only these."""
    cluster.kubectl("create", "serviceaccount", name)
    cluster.kubectl("create", "clusterrole", name, "--verb=list", f"--resource={resources}")
    cluster.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount=default:{name}")
    return cluster.write_kubeconfig(name, cluster.kubectl("create", "token", name).stdout.strip())


def test_fleet_shows_who_holds_what(run):
    found = json.loads(run("fleet", "-o", "json").stdout)
    assert [(row["model"], row["resources"][0]["free"]) for row in found["models"]] == [("a100-40gb", 5), ("t4", 0)]
    assert [(row["kind"], row["name"], row["amount"]) for row in found["workloads"]] == [
        ("Deployment", "web", 2),
        ("Pod", "busy", 3),
    ]


def test_explain_knows_where_there_is_room(run, tmp_path):
    (result,) = json.loads(run("explain", write(tmp_path / "pod.json", pod()), "-o", "json").stdout)["results"]
    found = [(entry["name"], entry["fits"], entry["room"]) for entry in result["nodes"]]
    assert found == [("a100-1", True, True), ("t4-1", True, False), ("cpu-1", False, False)]


def test_audit_finds_built_in_and_custom_workloads(run, no_t4):
    done = run("audit", "--policy", no_t4, "-o", "json")
    found = {owner["kind"]: [c["type"] for c in owner["changes"]] for owner in json.loads(done.stdout)["owners"]}
    assert done.exit_code == 1
    assert found == {
        "Deployment": ["refused", "forbidden-card"],
        "MPIJob": ["refused"],
        "Notebook": ["refused"],
        "Trainer": ["refused"],
    }


def test_a_snapshot_and_a_dump_give_what_the_cluster_gives(cluster, run, no_t4, tmp_path):
    nodes, dump = tmp_path / "fleet.yaml", tmp_path / "dump.yaml"
    nodes.write_text(run("fleet", "-o", "yaml").stdout)
    kinds = "pods,deployments,replicasets,notebooks,mpijobs,trainers"
    dump.write_text(cluster.kubectl("get", kinds, "--all-namespaces", "-o", "yaml").stdout)
    for command in (["fleet"], ["audit", "--policy", no_t4, "-o", "json"]):
        assert cli(*command, "--nodes", nodes, "--pods", dump).stdout == run(*command).stdout


def test_without_the_right_to_list_pods_fleet_says_so_and_audit_fails(cluster, no_t4):
    kubeconfig = account(cluster, "nodes-only", "nodes")
    shown = cli("fleet", "--kubeconfig", kubeconfig)
    assert shown.exit_code == 0
    assert "Allocation is unknown" in shown.stderr
    audited = cli("audit", "--policy", no_t4, "--kubeconfig", kubeconfig)
    assert audited.exit_code == 2
    assert "GET /api/v1/pods gave 403" in audited.stderr


def test_audit_needs_only_to_list_and_falls_back_on_pods(cluster, no_t4):
    done = cli("audit", "--policy", no_t4, "--kubeconfig", account(cluster, "pods-too", "nodes,pods"))
    assert "you may not list replicationcontrollers, daemonsets, deployments" in done.stderr
    assert done.stdout.startswith("Deployment default/web (2 pods)\n  refused:")


def test_fleet_and_audit_read_the_current_context_unless_given_files(cluster, run, no_t4, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    for arguments in (["fleet"], ["audit", "--policy", no_t4]):
        assert "t4-1" in cli(*arguments).stdout
        assert cli(*arguments).stdout == run(*arguments).stdout


def test_without_a_policy_file_the_installed_policy_is_used(cluster, run, no_t4, tmp_path):
    cluster.kubectl("create", "namespace", "ours")
    cluster.kubectl("create", "configmap", "gpu-policy", "--namespace=ours", f"--from-file={no_t4}")
    manifest, ours = write(tmp_path / "pod.json", pod(**WANTS_T4)), "--webhook-namespace=ours"
    (no_rules := tmp_path / "no-rules.yaml").write_text(policy_text())

    for command in ("check", "mutate", "explain"):
        done = run(command, manifest, ours)
        assert (done.exit_code, 'rule "no-t4" forbids t4' in done.output) == (1, True)
        assert "using the policy in ConfigMap ours/gpu-policy" in done.stderr
        assert run(command, manifest, ours, "--policy", no_rules).exit_code == 0
        assert run(command, manifest).exit_code == 0  # nothing is installed in the default place

    done = cli("check", manifest, ours, "--kubeconfig", account(cluster, "author", "nodes"))
    assert (done.exit_code, "you may not read ConfigMap ours/gpu-policy" in done.stderr) == (0, True)


def test_a_webhook_whose_policy_is_not_in_the_cluster_is_pointed_out(cluster, run):
    assert "Give --policy" not in run("fleet").stderr
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    cluster.apply(kind | {"metadata": {"name": "gpu-policy"}})
    try:
        assert "so this run has no rules. Give --policy" in run("fleet").stderr
    finally:
        cluster.kubectl("delete", "validatingwebhookconfiguration", "gpu-policy")
