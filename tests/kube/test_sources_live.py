"""Each source on the real API server, read with the install's own ServiceAccount. bench/sources.py times them."""

import json
import re

import pytest
import yaml

from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, cli, node, write
from tests.cluster.helpers import dry_run, namespace, workload
from tests.kube.judging import gpus, job
from tests.kube.live import collection_path, create, define_kinds_of
from tests.kube.objects import claim, daemonset, limit_range, mounting, quota, runtime_class, term, volume
from tests.queues.objects import cluster_queue, cohort, flavor, group, kai_queue, local_queue, topology, volcano_queue

ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/gpu-policy"
RIGHTS = ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
SOURCES = ("quotas", "runtime-classes", "volumes", "daemonsets", "queues")
IN_VOLCANO = {"schedulerName": "volcano", "annotations": {"scheduling.volcano.sh/queue-name": "small"}}
IN_KAI = {"schedulerName": "kai-scheduler", "labels": {"kai.scheduler/queue": "small"}}
IN_ZONED = {"kueue.x-k8s.io/queue-name": "zoned"}
# A workload, the objects that stand in its way, and the code that it then gets.
CASES = [
    (job(gpus(8), namespace="capped"), [quota({f"requests.{GPU}": 4}, namespace="capped")], "exceeds-quota"),
    (job(gpus(8), namespace="sized"), [limit_range(namespace="sized", max={GPU: 4})], "exceeds-quota"),
    (job(gpus(runtimeClassName="kata")), [runtime_class(nodeSelector={"zone": "b"})], "never-fits"),
    (gpus(volumes=mounting("home")), [volume("far", term("zone", "In", "b")), claim("home", "far")], "never-fits"),
    (gpus(limits={"cpu": 32}), [daemonset("logs", {"cpu": 1})], "daemonset-overhead"),
    (
        job(gpus(8), labels={"kueue.x-k8s.io/queue-name": "q"}),
        [flavor("any"), local_queue(), cohort("lab", group(any=2)), cluster_queue("team", group(any=2), cohort="lab")],
        "queue-never-admits",
    ),
    (gpus(8, **IN_VOLCANO), [volcano_queue("small", {GPU: 4})], "queue-never-admits"),
    (gpus(8, **IN_KAI), [kai_queue("small", 4)], "queue-never-admits"),
    (
        job(gpus(annotations={"kueue.x-k8s.io/podset-required-topology": "rack"}), labels=IN_ZONED),
        [
            flavor("zoned", nodeLabels={"zone": "a"}, topologyName="zones"),
            local_queue("zoned", "zoned"),
            cluster_queue("zoned", group(zoned=8)),
            topology("zones", "zone"),
        ],
        "queue-never-admits",
    ),
]
OBSTACLES = [obj for _, objects, _ in CASES for obj in objects]


def codes(server):
    """For each case. That a RuntimeClass is not there yet is beside the point."""
    responses = (server.review("/validate", subject) for subject, _, _ in CASES)
    texts = (" ".join([r.get("status", {}).get("message", ""), *r.get("warnings", ())]) for r in responses)
    return [" ".join(sorted({*re.findall(r"\[([a-z]+-[a-z-]+)\]", text)} - {"missing-object"})) for text in texts]


def states(server):
    found = dict(re.findall(r'gpu_policy_source_state\{source="(.*)",state="(.*)"\} 1', server.get("/metrics")[1]))
    return [found.get(source) for source in SOURCES]


@pytest.fixture(scope="module")
def account(module_plane):
    plane = module_plane
    plane.apply(*(obj for obj in yaml.safe_load_all(cli("manifests").stdout) if obj["kind"] in RIGHTS))
    assert all(create(plane, obj) for obj in (namespace("capped"), namespace("sized")))
    plane.add_nodes(node("gpu", "Tesla-T4", 8, labels={"zone": "a"}))
    token = plane.kubectl("create", "token", "gpu-policy", "--namespace=gpu-policy").stdout.strip()
    return "--kubeconfig", plane.write_kubeconfig("account", token)


@pytest.fixture(scope="module")
def server(module_plane, account):
    """It starts with no obstacles and no CRDs, and has seen all of them come."""
    with WebhookServer(*account) as running:
        assert (codes(running), states(running)) == ([""] * len(CASES), ["read"] * 4 + ["absent"])
        define_kinds_of(module_plane, OBSTACLES)
        assert all(create(module_plane, obj) for obj in OBSTACLES)
        wait_for(lambda: all(codes(running)), "every verdict to change")
        yield running


def test_each_source_changes_the_verdict(server):
    assert codes(server) == [code for _, _, code in CASES]


def test_a_snapshot_gives_the_same_messages_offline(server, account, tmp_path):
    (fleet := tmp_path / "fleet.yaml").write_text(cli("fleet", *account, "--output", "yaml").stdout)
    subjects = write(tmp_path / "subjects.yaml", *(subject for subject, _, _ in CASES))
    results = json.loads(cli("check", subjects, "--nodes", fleet, "--output", "json").stdout)["results"]
    for (subject, _, code), result in zip(CASES, results, strict=True):
        (finding,), response = result["findings"], server.review("/validate", subject)
        said = " ".join([response.get("status", {}).get("message", ""), *response.get("warnings", ())])
        assert (finding["code"], finding["severity"] != "error") == (code, response["allowed"])
        assert all(line in said for line in finding["message"].splitlines()), said


def test_without_its_rights_a_replica_is_ready_and_refuses_nothing(module_plane, server, account):
    role = module_plane.api.call("GET", ROLE)
    role["metadata"].pop("resourceVersion")
    required = [{"apiGroups": [""], "resources": ["nodes", "namespaces"], "verbs": ["get", "list", "watch"]}]
    module_plane.api.call("PUT", ROLE, role | {"rules": required})
    try:
        wait_for(lambda: module_plane.kubectl("get", "pv", *account, check=False).returncode, "the rights to go")
        with WebhookServer(*account) as replica:
            assert (codes(replica), states(replica)) == ([""] * len(CASES), ["forbidden"] * len(SOURCES))
    finally:
        module_plane.api.call("PUT", ROLE, role)


def test_a_cohort_that_grows_lets_the_job_in(module_plane, server):
    subject, larger = CASES[5][0], cohort("lab", group(any=6))

    def edit(obj):
        module_plane.api.call("PATCH", f"{collection_path(obj)}/lab", obj, content_type="application/merge-patch+json")

    edit(larger)
    wait_for(lambda: server.review("/validate", subject)["allowed"], "the job to be admitted")
    edit(cohort("lab", group(any=2)))
    wait_for(lambda: not server.review("/validate", subject)["allowed"], "the job to be refused")


def test_kubectl_is_told_of_a_job_but_a_pod_is_left_to_the_api_server(module_plane, server):
    server.register(module_plane)
    try:
        over = workload("Job", "train", gpus(8))
        over["metadata"]["namespace"] = "capped"
        wait_for(lambda: "[exceeds-quota]" in dry_run(module_plane, over)[1], "the Job to be refused")
        status, said = dry_run(module_plane, gpus(8, namespace="capped"))
        assert (status, "exceeded quota: team" in said) == (1, True)
    finally:
        module_plane.kubectl("delete", "mutatingwebhookconfiguration,validatingwebhookconfiguration", "--all")
