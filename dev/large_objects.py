"""Objects that an API server takes, each with one of an author's lists as long as asked, or two that could multiply."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

GPU, PRODUCT = "nvidia.com/gpu", "nvidia.com/gpu.product"
# Selectors that crash the CEL library, make it raise, or keep it or our estimate of its cost busy for seconds.
BAD_SELECTORS = {
    "crash": "dyn([dyn(1), dyn(optional.none())]).major() > 0",
    "optional": "device.attributes['gpu.nvidia.com'].?productName",
    "long number": "1" * 10_000 + " > 0",
    "empty maps": "size([" + "{}," * 3300 + "{}]) > 0",
}


def _container(name: str = "main", **limits: str) -> Json:
    return {"name": name, "image": "example/app", "resources": {"limits": limits or {GPU: "1"}}}


def _pod(annotations: Json | None = None, **spec: Any) -> Json:
    metadata = {"name": "large", "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [_container()], **spec}}


def _affinity(*terms: list[Json]) -> Json:
    required = {"nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def _absent(number: int) -> Json:
    return {"key": f"absent-{number}", "operator": "DoesNotExist"}


def _job_set(pods: list[Json]) -> Json:
    templates = ({"metadata": {"annotations": pod["metadata"]["annotations"]}, "spec": pod["spec"]} for pod in pods)
    jobs = [{"name": f"job-{n}", "template": {"spec": {"template": each}}} for n, each in enumerate(templates)]
    spec = {"replicatedJobs": jobs}
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "large"}, "spec": spec}


def terms(count: int) -> Json:
    return _pod(affinity=_affinity(*([_absent(n)] for n in range(count))))


def keys_and_terms(count: int) -> Json:
    return _pod(nodeSelector={f"key-{n}": "v" for n in range(count)}, affinity=terms(count)["spec"]["affinity"])


def selector_keys(count: int) -> Json:
    return _pod(nodeSelector={f"key-{n}": "v" for n in range(count)})


def expressions(count: int) -> Json:
    return _pod(affinity=_affinity([_absent(n) for n in range(count)]))


def model_expressions(count: int) -> Json:
    """On the key that a ban is on, ten to a term."""
    said = [
        {"key": PRODUCT, "operator": "NotIn", "values": [f"card-{n % 900}", f"card-{n // 900}"]} for n in range(count)
    ]
    return _pod(affinity=_affinity(*(said[n : n + 10] for n in range(0, count, 10))))


def model_values(count: int) -> Json:
    return _pod(affinity=_affinity([{"key": PRODUCT, "operator": "In", "values": [f"card-{n}" for n in range(count)]}]))


def card_name(count: int) -> Json:
    """One name of so many digits. A mutating webhook sees it before the API server has refused it."""
    return _pod(nodeSelector={PRODUCT: "NVIDIA-RTX-" + "1" * count})


def host_names(count: int) -> Json:
    values = [f"host-{n}" for n in range(count)]
    return _pod(affinity=_affinity([{"key": "kubernetes.io/hostname", "operator": "NotIn", "values": values}]))


def comparisons(count: int) -> Json:
    said = [{"key": "nvidia.com/gpu.count", "operator": "Lt", "values": [str(100 + n)]} for n in range(count)]
    return _pod(affinity=_affinity(said))


def near_misses(count: int) -> Json:
    return _pod(containers=[_container(**{f"{GPU}{n}": "1" for n in range(count)})])


def names_and_tolerations(count: int) -> Json:
    asked = _container(**{f"nvidia.com/mig-{n}g.10gb.shared": "2" for n in range(count)})
    return _pod(containers=[asked], tolerations=[{"key": GPU, "value": f"v{n}"} for n in range(count)])


def containers(count: int) -> Json:
    return _pod(containers=[_container(f"c{n}") for n in range(count)])


def annotations(count: int) -> Json:
    return _pod({f"gpu-policy/models-{n}": "t4" for n in range(count)})


def variables(count: int) -> Json:
    return _pod(containers=[{**_container(), "env": [{"name": f"V{n}"} for n in range(count)]}])


def refused_templates(count: int) -> Json:
    return _job_set([_pod(containers=[_container(**{GPU: str(100 + n)})]) for n in range(count)])


def unknown_models(count: int) -> Json:
    return _job_set([_pod({"gpu-policy/models": ",".join(f"a{n}x{m}" for m in range(8))}) for n in range(count)])


def large_templates(count: int) -> Json:
    return _job_set([containers(count) for _ in range(4)])


def claims(count: int) -> Json:
    """Each names the template `gpu`."""
    return _pod(resourceClaims=[{"name": f"c{n}", "resourceClaimTemplateName": "gpu"} for n in range(count)])


def claiming_templates(count: int) -> Json:
    """Each names the template `gpu`, and one that does not exist."""
    named = [{"name": name, "resourceClaimTemplateName": name} for name in ("gpu", "absent")]
    return _job_set([_pod(containers=[_container(cpu=f"{n + 1}m")], resourceClaims=named) for n in range(count)])


def empty_lists(count: int) -> Json:
    made = refused_templates(1)
    return {**made, "spec": {**made["spec"], "more": [[] for _ in range(count)]}}


SHAPES: dict[str, Callable[[int], Json]] = {
    shape.__name__: shape
    for shape in (
        terms,
        keys_and_terms,
        selector_keys,
        expressions,
        model_expressions,
        model_values,
        card_name,
        host_names,
        comparisons,
        near_misses,
        names_and_tolerations,
        containers,
        annotations,
        variables,
        refused_templates,
        unknown_models,
        large_templates,
        claims,
        claiming_templates,
        empty_lists,
    )
}
