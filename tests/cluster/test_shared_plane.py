"""What the other tests on the control plane rely on."""

import json

from dev.process import free_port, wait_for
from tests.builders import node, pod
from tests.cluster.helpers import define_kind, namespace, refusal, workload

HELD = {"name": "held", "finalizers": ["example.com/never"]}


def test_a_reset_leaves_nothing_behind(plane):
    def everything():
        kinds = plane.kubectl("api-resources", "--verbs=list,delete", "--output=name").stdout.split()
        # The API server is still making some of its own.
        kinds = [kind for kind in kinds if not kind.startswith(("events", "leases", "ipaddresses", "configmaps"))]
        return set(plane.kubectl("get", ",".join(kinds), "--all-namespaces", "--output=name").stdout.split())

    before, nobody = everything(), {"url": f"https://127.0.0.1:{free_port()}"}
    plane.add_nodes(node("t4", "Tesla-T4", 1))
    define_kind(plane, "example.com", "Trainer")
    claim = {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}}
    volume = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    plane.apply(
        namespace("team"),
        namespace("default", team="vision"),
        pod(namespace="team"),
        pod("claims", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "held"}]),
        workload("Deployment", "web", pod(), replicas=2),
        workload("Job", "train", pod()),
        {"apiVersion": "example.com/v1", "kind": "Trainer", "metadata": HELD},
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": HELD, "handler": "kata"},
        {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": HELD, "spec": claim},
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": HELD, "spec": volume},
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": HELD, "spec": {"hard": {"secrets": 1}}},
    )
    wait_for(lambda: list(plane.api.items("/apis/resource.k8s.io/v1/resourceclaims")), "the claim's controller")
    wait_for(lambda: next(plane.api.items("/api/v1/resourcequotas"))["status"], "the quota's controller")
    conversion = {"strategy": "Webhook", "webhook": {"clientConfig": nobody, "conversionReviewVersions": ["v1"]}}
    plane.kubectl("patch", "crd/trainers.example.com", "-p", json.dumps({"spec": {"conversion": conversion}}))
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
    hook = {"name": "down.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule]}
    registration = {"metadata": {"name": "down"}, "webhooks": [hook | {"clientConfig": nobody}]}
    plane.api.call("POST", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", registration)
    wait_for(lambda: refusal(plane, pod()), "every write to be refused")
    plane.stop_scheduler()

    plane.reset()

    assert everything() == before
    assert "team" not in plane.api.call("GET", "/api/v1/namespaces/default")["metadata"]["labels"]
    plane.add_nodes(node("l4", "NVIDIA-L4", 1))
    plane.apply(namespace("team"), pod(namespace="team", tolerations=[{"operator": "Exists"}]))
    assert plane.bound_node("pod", "team") == "l4"
