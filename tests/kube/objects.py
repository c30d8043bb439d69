"""The objects of a namespace and of a node, with only what a test sets."""


def _object(kind, name, namespace=None, api_version="v1", **fields):
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def quota(hard, name="team", namespace="default", **spec):
    return _object("ResourceQuota", name, namespace, spec={"hard": hard, **spec})


def limit_range(name="sizes", namespace="default", **item):
    return _object("LimitRange", name, namespace, spec={"limits": [{"type": "Container", **item}]})


def runtime_class(name="kata", overhead=None, **scheduling):
    fields = {"handler": "any", "scheduling": scheduling} | ({"overhead": {"podFixed": overhead}} if overhead else {})
    return _object("RuntimeClass", name, api_version="node.k8s.io/v1", **fields)


def volume(name, *terms):
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteMany"],
        "csi": {"driver": "example.com", "volumeHandle": name},
    }
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": list(terms)}}} if terms else {}
    return _object("PersistentVolume", name, spec=spec | affinity)


def claim(name, volume_name, namespace="default", phase="Bound"):
    spec = {"volumeName": volume_name, "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    found = _object("PersistentVolumeClaim", name, namespace, spec=spec, status={"phase": phase})
    found["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return found


def unbound_claim(name, *modes, **spec):
    spec |= {"accessModes": list(modes) or ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    return _object("PersistentVolumeClaim", name, "default", spec=spec)


def storage_class(name, *zones):
    topologies = [{"matchLabelExpressions": [{"key": "zone", "values": list(zones)}]}] if zones else []
    fields = {"provisioner": "example.com/disk", "allowedTopologies": topologies}
    return _object("StorageClass", name, api_version="storage.k8s.io/v1", **fields)


def priority_class(name):
    return _object("PriorityClass", name, api_version="scheduling.k8s.io/v1", value=1)


def mounting(*claims):
    return [{"name": f"disk-{i}", "persistentVolumeClaim": {"claimName": name}} for i, name in enumerate(claims)]


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def daemonset(name, requests, namespace="kube-system", **spec):
    container = {"name": "main", "image": "example/agent", "resources": {"requests": requests}}
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], **spec}}
    return _object(
        "DaemonSet", name, namespace, "apps/v1", spec={"selector": {"matchLabels": labels}, "template": template}
    )
