"""Small edits of one minimal pod, node and policy."""

import json

from click.testing import CliRunner

from webhook.cli.main import main
from webhook.engine.engine import Engine
from webhook.fleet.snapshot import Snapshot
from webhook.policy.loader import parse_policy

GPU = "nvidia.com/gpu"
PRODUCT = "nvidia.com/gpu.product"
GPU_TAINT = {"key": GPU, "value": "present", "effect": "NoSchedule"}


def pod(name="pod", *, limits=None, requests=None, namespace=None, labels=None, annotations=None, **spec):
    """One GPU unless `limits` says otherwise. Other keywords are fields of the spec."""
    resources = {"limits": {GPU: 1} if limits is None else limits, "requests": requests}
    container = {"name": "main", "image": "example/app", "resources": {k: v for k, v in resources.items() if v}}
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {key: value for key, value in metadata.items() if value is not None},
        "spec": {"containers": [container], **spec},
    }


def node(name, product=None, gpus=0, *, labels=None, has=None, taints=(), **spec):
    resources = {"cpu": 32, "memory": "128Gi", "pods": 110, **({GPU: gpus} if gpus else {}), **(has or {})}
    amounts = {key: str(value) for key, value in resources.items()}
    all_labels = {"kubernetes.io/hostname": name, **({PRODUCT: product} if product else {}), **(labels or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {key: str(value) for key, value in all_labels.items()}},
        "spec": {"taints": list(taints), **spec},
        "status": {"capacity": dict(amounts), "allocatable": amounts},
    }


def policy_text(**fields):
    return json.dumps({"apiVersion": "gpu-policy/v1", "kind": "GPUPolicy", **fields}, indent=1)


def policy(**fields):
    return parse_policy(policy_text(**fields).encode(), "policy.yaml")


def snapshot(*objects):
    found = Snapshot()
    for obj in objects:
        found.add(obj)
    return found


def engine(nodes, **policy_fields):
    """`nodes` is None for no fleet."""
    return Engine(policy(**policy_fields), None if nodes is None else snapshot(*nodes))


def write(path, *objects):
    path.write_text("---\n".join(json.dumps(obj, indent=1) + "\n" for obj in objects))
    return path


def cli(*arguments, stdin=None):
    """Runs a command in this process. A crash is raised, not hidden in the exit status."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)
