"""Pods as a cluster holds them, and the workloads that own them."""

from tests.builders import pod


def owned_by(obj, kind, name, api_version="apps/v1"):
    reference = {"apiVersion": api_version, "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": [reference]}}


def running(name, node_name, phase="Running", **fields):
    return {**pod(name, nodeName=node_name, **fields), "status": {"phase": phase}}


def replica(deployment, number, node_name, **fields):
    labels = {"app": deployment, "pod-template-hash": "5d8f"}
    made = running(f"{deployment}-5d8f-{number}", node_name, labels=labels, **fields)
    return owned_by(made, "ReplicaSet", f"{deployment}-5d8f")


def workload(name, kind="Deployment", api_version="apps/v1", replicas=1, namespace="default", **fields):
    made = pod(labels={"app": name}, **fields)
    del made["metadata"]["name"]
    template = {"metadata": made["metadata"], "spec": made["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}
