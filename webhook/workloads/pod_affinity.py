"""Reads what a pod's own affinity to other pods means for packing, and writes the term that packs it."""

from typing import NamedTuple

from webhook.kube.fields import Json, dig, list_at
from webhook.kube.pod import PREFERRED, REQUIRED
from webhook.kube.selectors import HOSTNAME
from webhook.workloads.metadata import PACK

PREFERRED_PODS = ("affinity", "podAffinity", PREFERRED[-1])


class PodAffinity(NamedTuple):
    """What a pod says of the pods beside it, as far as packing cares."""

    keeps_apart: bool = False  # it has pod anti-affinity or a spread constraint, required or not
    is_packed: bool = False  # it has our term already
    is_malformed: bool = False  # there is no list to which our term could be added


def read_pod_affinity(spec: Json) -> PodAffinity:
    """Returns what the spec says. It never raises, since the API server words what is malformed."""
    has_terms = dig(spec, "affinity", "podAffinity") is not None or dig(spec, "affinity", "podAntiAffinity")
    if not has_terms and "topologySpreadConstraints" not in spec:
        return PodAffinity()
    anti_affinity = (list_at(spec, "affinity", "podAntiAffinity", key) for key in (REQUIRED[-1], PREFERRED[-1]))
    affinity, preferred = dig(spec, *PREFERRED_PODS[:-1]), dig(spec, *PREFERRED_PODS)
    selectors = (dig(each, "podAffinityTerm", "labelSelector") for each in list_at(spec, *PREFERRED_PODS))
    return PodAffinity(
        any(anti_affinity) or bool(spec.get("topologySpreadConstraints")),
        any(dig(selector, "matchLabels", PACK) == "true" for selector in selectors),
        not (isinstance(affinity, dict | None) and isinstance(preferred, list | None)),
    )


def packing_term(all_namespaces: bool) -> Json:
    """Returns the preference for nodes that have packed pods: of every namespace, or else of the pod's own."""
    term: Json = {"labelSelector": {"matchLabels": {PACK: "true"}}, "topologyKey": HOSTNAME}
    if all_namespaces:
        term["namespaceSelector"] = {}
    return {"weight": 100, "podAffinityTerm": term}
