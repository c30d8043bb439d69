"""Workloads that wait, and what controllers report of them."""

import json

from tests.builders import GPU, pod

A100, H100, L4, T4 = "NVIDIA-A100-SXM4-80GB", "NVIDIA-H100-80GB-HBM3", "NVIDIA-L4", "Tesla-T4"
QUEUE = "kueue.x-k8s.io/queue-name"
LONG_AGO = "2020-01-01T00:00:00Z"
CRASHING = [{"name": "main", "image": "i", "imageID": "", "ready": False, "restartCount": 90}]
CRASHING[0]["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}


def on(pool, gpus=1, **more):
    """The fields of a pod that asks for cards of one pool."""
    return {"limits": {GPU: gpus, **more}, "nodeSelector": {"example.com/pool": pool}}


def job(name, namespace="default", queue=None, spec=None, **fields):
    template = {"spec": pod(restartPolicy="Never", **fields)["spec"]}
    metadata = {"name": name, "namespace": namespace, "labels": {QUEUE: queue} if queue else {}}
    body = {"template": template, "suspend": bool(queue), **(spec or {})}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": body}


def unschedulable(name="pod", message="0/1 nodes are available: 1 Insufficient nvidia.com/gpu.", **fields):
    """A pod that the scheduler has looked at."""
    made = pod(name, **fields)
    made["metadata"]["creationTimestamp"] = LONG_AGO
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return {**made, "status": {"phase": "Pending", "conditions": [condition | {"lastTransitionTime": LONG_AGO}]}}


def event(about, reason, message, source="cluster-autoscaler", when=LONG_AGO):
    metadata = about["metadata"]
    where = {"name": metadata["name"], "namespace": metadata.get("namespace", "default")}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {**where, "name": f"{metadata['name']}.{reason.lower()}"},
        "involvedObject": {"kind": about["kind"], **where, "uid": metadata.get("uid", "")},
        "reason": reason,
        "message": message,
        "source": {"component": source},
        "lastTimestamp": when,
    }


def kueue_workload(owner, message="", admitted_by=None, queue="q", **spec):
    """Kueue's Workload for an object: one that holds a card of a ClusterQueue, or one that waits with a message."""
    metadata = owner["metadata"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"]}
    reference |= {"uid": metadata.get("uid", "uid"), "controller": True}
    status = {"conditions": [{"type": "QuotaReserved", "status": "False", "message": message}] if message else []}
    if admitted_by:
        status["conditions"] = [{"type": kind, "status": "True"} for kind in ("QuotaReserved", "Admitted")]
        status["admission"] = {"clusterQueue": admitted_by, "podSetAssignments": [{"resourceUsage": {GPU: "1"}}]}
    where = {"name": f"job-{metadata['name']}", "namespace": metadata.get("namespace", "default")}
    return {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": {**where, "ownerReferences": [reference]},
        "spec": {"queueName": queue, **spec},
        "status": status,
    }


def autoscaler_status(namespace="kube-system", **groups):
    """Each group is its size, its largest size, and the state of its scale-up."""
    listed = [
        {"name": name, "health": {"cloudProviderTarget": size, "maxSize": most}, "scaleUp": {"status": state}}
        for name, (size, most, state) in groups.items()
    ]
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "cluster-autoscaler-status", "namespace": namespace},
        "data": {"status": json.dumps({"autoscalerStatus": "Running", "nodeGroups": listed})},
    }
