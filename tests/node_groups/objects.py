"""Small edits of one minimal object for each kind of node group, and of cluster-autoscaler's status."""

import yaml

from tests.builders import GPU

CLASS, CAPACITY = "cloud.google.com/compute-class", "capacity.cluster-autoscaler.kubernetes.io/"


def gpu(card="nvidia-l4", count=1, **more):
    return {"gpu": {"type": card, "count": count, **more}}


def compute_class(*priorities, name="cards", **spec):
    spec = {"priorities": list(priorities), **spec}
    return {"apiVersion": "cloud.google.com/v1", "kind": "ComputeClass", "metadata": {"name": name}, "spec": spec}


def _sizes(group, most):
    start = f"{group}/cluster-api-autoscaler-node-group"
    return {f"{start}-min-size": "0", f"{start}-max-size": str(most)}


def machine_deployment(namespace="kube-system", name="cards", most=2, template=None, **capacity):
    stated = {"cpu": "16", "memory": "64G", "gpu_count": "2", "gpu_type": GPU, **capacity}
    annotations = {CAPACITY + key.replace("_", "-"): value for key, value in stated.items() if value is not None}
    metadata = {"name": name, "namespace": namespace, "annotations": annotations | _sizes("cluster.x-k8s.io", most)}
    spec = {"replicas": 0, "template": template or {}}
    return {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineDeployment", "metadata": metadata, "spec": spec}


def machine_set(namespace="openshift-machine-api", name="cards", most=2, cards="4", machine="g5.12xlarge", **spec):
    shape = {"vCPU": "48", "memoryMb": "196608", **({"GPU": cards} if cards else {})}
    annotations = {f"machine.openshift.io/{key}": value for key, value in shape.items()}
    metadata = {"name": name, "namespace": namespace, "annotations": annotations | _sizes("machine.openshift.io", most)}
    spec = {"template": {"spec": {"providerSpec": {"value": {"instanceType": machine}}, **spec}}}
    return {"apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet", "metadata": metadata, "spec": spec}


def as_yaml(groups, second=0):
    """`groups` has the size and the largest size of each group, by name."""
    probed = {"lastProbeTime": f"2027-01-05T10:00:{second:02}.{second}1Z"}
    listed = [
        {"name": name, "health": {"cloudProviderTarget": size, "minSize": 0, "maxSize": most, **probed}}
        for name, (size, most) in groups.items()
    ]
    time = f"2027-01-05 10:00:{second:02}.12{second} +0000 UTC"
    return yaml.safe_dump({"time": time, "autoscalerStatus": "Running", "nodeGroups": listed})


def as_text(groups, second=0):
    time = f"2027-01-05 10:00:{second:02}.12{second} +0000 UTC m=+{second}.5"
    lines = [
        f"Cluster-autoscaler status at {time}:",
        "Cluster-wide:",
        "  Health:      Healthy (ready=1)",
        "NodeGroups:",
    ]
    for name, (size, most) in groups.items():
        lines += [
            f"  Name:        {name}",
            f"  Health:      Healthy (ready={size} cloudProviderTarget={size} (minSize=0, maxSize={most}))",
            f"               LastProbeTime:      {time}",
            f"  ScaleUp:     NoActivity (ready={size} cloudProviderTarget={size})",
        ]
    return "\n".join(lines)


def status(text="autoscalerStatus: Running", namespace="kube-system"):
    metadata = {"name": "cluster-autoscaler-status", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": text}}
