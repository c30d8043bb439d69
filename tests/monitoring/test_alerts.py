"""Every alert, quiet and then firing, on a real Prometheus that scrapes two replicas on a real control plane.

Faults that would take minutes, or a bug, are edits to a copy of one replica's metrics page.
"""

import contextlib
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from dev.process import wait_for
from tests.builders import node, pod, policy_text
from tests.cluster.helpers import define_kind
from tests.monitoring.harness import ALERTS, Prometheus, Sample, assert_becomes, job, label_values, replicas
from webhook.cluster.registration import MUTATING_NAME
from webhook.tls.certificates import issue, new_authority


@pytest.fixture(scope="module")
def site(real_prometheus, module_plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alerts")
    policies = [folder / "first.yaml", folder / "second.yaml"]
    for policy in policies:
        policy.write_text(policy_text())
    with contextlib.ExitStack() as stack:
        plane = module_plane
        plane.add_nodes(node("cpu"), node("t4", "Tesla-T4", 4), node("h100", "NVIDIA-H100-80GB-HBM3", 8))
        plane.kubectl("create", "namespace", "gpu-policy")
        servers = stack.enter_context(replicas(*(("--kubeconfig", plane.kubeconfig, "--policy", p) for p in policies)))
        servers[0].register(plane, "--policy", policies[0])
        wait_for(lambda: all(s.metric("gpu_policy_registration_in_step") for s in servers), "the registration")
        copy = stack.enter_context(Sample(servers[0].get("/metrics")[1]))
        jobs = job("gpu-policy", *(server.metrics_port for server in servers)), job("copy", copy.port)
        prometheus = stack.enter_context(Prometheus(folder, *jobs))
        prometheus.wait_for_scrapes()
        yield SimpleNamespace(plane=plane, servers=servers, policies=policies, copy=copy, prometheus=prometheus)


@contextlib.contextmanager
def stopped(*servers):
    for server in servers:
        server.stop()
    try:
        yield
    finally:
        for server in servers:
            server.start(wait=False)
        for server in servers:
            server.wait_until_ready()


@contextlib.contextmanager
def replaced(contents):
    originals = {path: path.read_bytes() for path in contents}
    try:
        for path, content in contents.items():
            path.write_bytes(content)
        yield
    finally:
        for path, content in originals.items():
            path.write_bytes(content)


@contextlib.contextmanager
def raised(site, series, amount):
    """Adds to the series of the copy that match the pattern. The real page must have them."""
    original = site.copy.text
    site.copy.text, count = re.subn(rf"(?m)^({series}) (.+)$", lambda m: f"{m[1]} {float(m[2]) + amount}", original)
    assert count
    try:
        yield
    finally:
        if "_total" not in series and "_bucket" not in series:  # counters never go back
            site.copy.text = original


def expiring_certificate(site):
    now, folder = datetime.now(UTC), site.servers[1].cert_dir
    pair = issue(new_authority(now), ["127.0.0.1"], now, timedelta(days=13))
    return replaced({folder / "tls.crt": pair.certificate, folder / "tls.key": pair.key})


@contextlib.contextmanager
def missing_registration(site):
    site.plane.kubectl("delete", "mutatingwebhookconfiguration", MUTATING_NAME)
    try:
        yield
    finally:
        site.servers[0].register(site.plane, "--policy", site.policies[0])


@contextlib.contextmanager
def unlabelled_node(site):
    site.plane.add_nodes(node("new", gpus=2))
    try:
        yield
    finally:
        site.plane.api.call("DELETE", "/api/v1/nodes/new")


@contextlib.contextmanager
def skipped_mutation(site):
    site.servers[0].review("/validate", pod(annotations={"gpu-policy/models": "h100"}))
    yield


@contextlib.contextmanager
def untrusted_certificate(site):
    """The copy stands for a replica that is not ready either."""
    now, folder = datetime.now(UTC), site.servers[0].cert_dir
    pair = issue(new_authority(now), ["127.0.0.1"], now)
    untrusted = replaced({folder / "tls.crt": pair.certificate, folder / "tls.key": pair.key})
    with untrusted, stopped(site.servers[1]), raised(site, "gpu_policy_ready", -1):
        yield
    site.servers[0].wait_until_ready()


@contextlib.contextmanager
def no_copy_of_the_policy(site):
    """The copy of the page is that of a replica which finds a later release's copy of the policy."""
    original, home = site.copy.text, "/api/v1/namespaces/gpu-policy/configmaps"
    for name, data in (("gpu-policy", {"policy.yaml": policy_text()}), ("gpu-policy-last-good", {"version": "2"})):
        site.plane.api.call("POST", home, {"metadata": {"name": name}, "data": data})
    with replicas(("--kubeconfig", site.plane.kubeconfig, "--policy-from-cluster")) as (server,):
        site.copy.text += re.search(r"(?m)^gpu_policy_last_good_policy_saved .*\n", server.get("/metrics")[1])[0]
    try:
        yield
    finally:
        site.copy.text = original


@contextlib.contextmanager
def unreadable_queue(site):
    define_kind(site.plane, "kueue.x-k8s.io", "ClusterQueue", scope="Cluster", version="v1beta1")
    site.plane.apply(
        {"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "ClusterQueue", "metadata": {"name": "odd"}, "spec": "odd"}
    )
    try:
        yield
    finally:
        site.plane.kubectl("delete", "customresourcedefinition", "clusterqueues.kueue.x-k8s.io")


# For each alert: what causes it, the labels that it then has, and a part of its summary.
FAULTS = {
    "GPUPolicyDown": (lambda site: stopped(*site.servers), "critical", "No gpu-policy replica"),
    "GPUPolicyNoneReady": (untrusted_certificate, "critical", "none is ready"),
    "GPUPolicyOneReplica": (lambda site: stopped(site.servers[1]), "warning", "Only one"),
    "GPUPolicyReviewErrors": (
        lambda site: raised(site, 'gpu_policy_reviews_total{result="error",webhook="mutate"}', 1),
        "warning mutate",
        "failed on a mutate review",
    ),
    "GPUPolicyWorkerDied": (lambda site: raised(site, "gpu_policy_worker_deaths_total", 1), "warning", "has died"),
    "GPUPolicySlowReviews": (
        lambda site: raised(
            site, r'gpu_policy_review_duration_seconds_bucket{le="(?:1.0|2.5|\+Inf)",webhook="mutate"}', 50
        ),
        "warning mutate",
        "One mutate review",
    ),
    "GPUPolicyBrokenPolicy": (
        lambda site: replaced({site.policies[1]: policy_text(mode="enfroce").encode()}),
        "critical",
        "does not load",
    ),
    "GPUPolicyLastGoodNotSaved": (no_copy_of_the_policy, "warning", "no current copy"),
    "GPUPolicyReplicasDisagree": (
        lambda site: replaced({site.policies[1]: policy_text(rules=[{"name": "cap", "maxGpusPerPod": 4}]).encode()}),
        "warning",
        "hold 2 different policies",
    ),
    "GPUPolicyFleetStale": (lambda site: raised(site, "gpu_policy_fleet_age_seconds", 300), "warning", "for 5m 0s"),
    "GPUPolicySourceNotRead": (unreadable_queue, "warning queues", "the source queues"),
    "GPUPolicyCertificateExpiring": (expiring_certificate, "critical", "less than 14 days"),
    "GPUPolicyRegistrationOutOfStep": (missing_registration, "warning", "do not match"),
    "GPUPolicyShapesNotSaved": (
        lambda site: raised(site, "gpu_policy_shapes_write_failures_total", 1),
        "warning",
        "failed to save",
    ),
    "GPUPolicyUnlabelledNode": (unlabelled_node, "new warning", "GPU node new has"),
    "GPUPolicyPlacementUndone": (skipped_mutation, "warning", "without their placement"),
}


def test_every_alert_has_a_fault():
    assert list(FAULTS) == ALERTS


def test_every_rule_evaluates(site):
    assert {(rule["health"], rule.get("lastError", "")) for rule in site.prometheus.rules()} == {("ok", "")}


@pytest.mark.parametrize("name", ALERTS)
def test_alert_is_quiet_until_its_fault(site, name):
    fault, labels, summary = FAULTS[name]

    def alerts():
        (rule,) = (rule for rule in site.prometheus.rules() if rule["name"] == name)
        return [
            (alert["state"], label_values(alert["labels"]), summary in alert["annotations"]["summary"])
            for alert in rule["alerts"]
        ]

    assert_becomes(alerts, list)
    with fault(site):
        assert_becomes(alerts, lambda: [("firing", f"{name} {labels}", True)])
