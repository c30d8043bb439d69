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


def cluster_queue(name, *groups, cohort="", version="v1beta2"):
    key = "cohortName" if version == "v1beta2" else "cohort"
    return _kueue("ClusterQueue", name, {key: cohort, "resourceGroups": list(groups)}, version)


def cohort(name, *groups, parent=""):
    return _kueue("Cohort", name, {"parentName": parent, "resourceGroups": list(groups)})


def flavor(name, **spec):
    return _kueue("ResourceFlavor", name, spec)


def local_queue(name="q", to="team", namespace="default"):
    return _kueue("LocalQueue", name, {"clusterQueue": to}, namespace=namespace)


def volcano_queue(name, capability):
    spec = {"capability": capability}
    return {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}, "spec": spec}


def kai_queue(name, limit, parent=""):
    spec = {"parentQueue": parent, "resources": {"gpu": {"quota": 1, "limit": limit}}}
    return {"apiVersion": "scheduling.run.ai/v2", "kind": "Queue", "metadata": {"name": name}, "spec": spec}
