"""Kueue's, Volcano's and KAI's objects, with only what a test sets."""

from tests.builders import GPU


def _kueue(kind, name, spec, version="v1beta2", **metadata):
    return {
        "apiVersion": f"kueue.x-k8s.io/{version}",
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def group(**flavors):
    """Each flavor has a number of cards, a quota of cards, or quotas by resource."""

    def quotas(given):
        by_resource = given if isinstance(given, dict) and "nominalQuota" not in given else {GPU: given}
        return [{"name": r, **(q if isinstance(q, dict) else {"nominalQuota": q})} for r, q in by_resource.items()]

    listed = [{"name": name, "resources": quotas(given)} for name, given in flavors.items()]
    return {"coveredResources": [quota["name"] for quota in listed[0]["resources"]], "flavors": listed}


def cluster_queue(name, *groups, cohort="", version="v1beta2", **spec):
    key = "cohortName" if version == "v1beta2" else "cohort"
    spec = {key: cohort, "namespaceSelector": {}, "resourceGroups": list(groups), **spec}
    return _kueue("ClusterQueue", name, {field: value for field, value in spec.items() if value is not None}, version)


def cohort(name, *groups, parent=""):
    return _kueue("Cohort", name, {"parentName": parent, "resourceGroups": list(groups)})


def flavor(name, **spec):
    return _kueue("ResourceFlavor", name, spec)


def local_queue(name="q", to="team", namespace="default", **spec):
    return _kueue("LocalQueue", name, {"clusterQueue": to, **spec}, namespace=namespace)


def topology(name, *levels):
    return _kueue("Topology", name, {"levels": [{"nodeLabel": level} for level in levels]})


def admission_check(name, controller):
    return _kueue("AdmissionCheck", name, {"controllerName": controller})


def volcano_queue(name, capability):
    spec = {"capability": capability}
    return {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}, "spec": spec}


def kai_queue(name, limit, parent="", quota=1, **blocks):
    """CPU and memory have no caps, unless their blocks are given. A block of None is left out."""
    free = {"quota": -1, "limit": -1}
    blocks = {"gpu": {"quota": quota, "limit": limit}, "cpu": free, "memory": free, **blocks}
    spec = {"parentQueue": parent, "resources": {name: block for name, block in blocks.items() if block}}
    return {"apiVersion": "scheduling.run.ai/v2", "kind": "Queue", "metadata": {"name": name}, "spec": spec}
