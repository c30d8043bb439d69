"""Small edits of one minimal NodePool."""

AWS, AUTO, AZURE = "karpenter.k8s.aws/", "eks.amazonaws.com/", "karpenter.azure.com/"
TYPE, FAMILY, CATEGORY = "node.kubernetes.io/instance-type", f"{AWS}instance-family", f"{AWS}instance-category"
CARD, COUNT = f"{AWS}instance-gpu-name", f"{AWS}instance-gpu-count"
ZONE, POOL = "topology.kubernetes.io/zone", "karpenter.sh/nodepool"
KINDS = {AWS: "EC2NodeClass", AUTO: "NodeClass", AZURE: "AKSNodeClass"}


def need(key, operator, *values):
    return {"key": key, "operator": operator, "values": [str(value) for value in values]}


def among(key, *values):
    return need(key, "In", *values)


def node_pool(*requirements, name="gpu", provider=AWS, labels=None, taints=(), startup=(), **spec):
    reference = {"group": provider.rstrip("/"), "kind": KINDS.get(provider, "OtherNodeClass"), "name": "default"}
    node = {
        "nodeClassRef": reference,
        "requirements": list(requirements),
        "taints": list(taints),
        "startupTaints": list(startup),
    }
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": {"metadata": {"labels": labels or {}}, "spec": node}, **spec},
    }


def node_overlay(capacity, *requirements):
    return {
        "apiVersion": "karpenter.sh/v1alpha1",
        "kind": "NodeOverlay",
        "metadata": {"name": "overlay"},
        "spec": {"requirements": list(requirements), "capacity": capacity},
    }
