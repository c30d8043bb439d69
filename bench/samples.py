"""Nodes and pods of the size that real ones have."""

from typing import Any

Json = dict[str, Any]

GPU = "nvidia.com/gpu"
MEMORY = "16000000"  # in KiB
POLICY = (
    "apiVersion: gpu-policy/v1\nkind: GPUPolicy\nrules: [{name: no-t4, forbiddenModels: [t4], maxGpusPerPod: 16}]\n"
)
_PRODUCTS = ("Tesla-T4", "NVIDIA-L4", "NVIDIA-L40S", "NVIDIA-A100-SXM4-80GB", "NVIDIA-H100-80GB-HBM3")
_FEATURES = [f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{number}" for number in range(50)]


def node(number: int) -> Json:
    """One of 20 shapes, with a hostname, an id and a few KiB of memory of its own, 60 labels and 40 images."""
    name, gpus = f"gpu-node-{number}", 2 ** (number // 5 % 4)
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "example.com/machine": f"i-{number:017x}",
        "example.com/pool": f"pool-{number % 20}",
        "node.kubernetes.io/instance-type": f"type-{number % 20}",
        "topology.kubernetes.io/region": "region-1",
        "nvidia.com/gpu.present": "true",
        "nvidia.com/gpu.product": _PRODUCTS[number % 5],
        "nvidia.com/gpu.count": str(gpus),
        **dict.fromkeys(_FEATURES, "true"),
    }
    amounts = {"cpu": str(12 * gpus), "memory": f"{90_000_000 * gpus + number}Ki", "pods": "110", GPU: str(gpus)}
    images = [
        {
            "names": [
                f"registry.example.com/team/image-{i}@sha256:{number * 40 + i:064x}",
                f"registry.example.com/team/image-{i}:1",
            ],
            "sizeBytes": 10**9,
        }
        for i in range(40)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": [{"key": GPU, "value": "present", "effect": "NoSchedule"}]},
        "status": {
            "capacity": amounts,
            "allocatable": amounts,
            "images": images,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def pod(gpus: int, name: str = "train") -> Json:
    """With the defaults that the API server has filled in by the time that it calls a webhook."""
    container = {
        "name": "main",
        "image": "registry.example.com/team/train:1",
        "command": ["python", "train.py"],
        "env": [{"name": f"SETTING_{number}", "value": "value"} for number in range(5)],
        "resources": {"limits": {GPU: str(gpus)}, "requests": {"cpu": "4", "memory": f"{MEMORY}Ki", GPU: str(gpus)}},
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }
    tolerations = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("not-ready", "unreachable")
    ]
    spec = {
        "containers": [container],
        "tolerations": tolerations,
        "restartPolicy": "Never",
        "schedulerName": "default-scheduler",
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"app": "train"}},
        "spec": spec,
    }
