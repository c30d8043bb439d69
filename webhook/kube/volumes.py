"""Reads PersistentVolumes and their claims, to find the nodes from which a bound claim can be reached."""

from functools import lru_cache

from webhook.kube.fields import Json, dig, list_at, mapping, mapping_at, text, text_at
from webhook.kube.selectors import NODE_NAME, Clause, read_node_selector

# For a volume of an in-tree plugin the scheduler swaps these keys for those of its CSI driver.
_TRANSLATED = "failure-domain.beta.kubernetes.io/"


def read_bound_volume(claim: Json) -> str | None:
    """Returns the name of the volume that a claim is bound to, or None.

    A claim that is being deleted counts as unbound, since it may be made again for another volume.
    """
    if text_at(claim, "status", "phase") != "Bound" or dig(claim, "metadata", "deletionTimestamp"):
        return None
    return text(mapping(claim, "spec", ()), "volumeName", ("spec",)) or None


def read_node_affinity(volume: Json) -> Clause | None:
    """Returns the terms that a node must meet to reach the volume, or None if any node may.

    The scheduler matches them against a node's labels only, so matchFields always hold.
    """
    at = ("spec", "nodeAffinity", "required")
    terms = filter(None, read_node_selector(mapping_at(volume, at), at))
    clause = tuple(tuple(r for r in term if r.key != NODE_NAME and not r.key.startswith(_TRANSLATED)) for term in terms)
    return _shared(clause) if clause and all(clause) else None


@lru_cache(maxsize=1024)
def _shared(clause: Clause) -> Clause:
    """Returns one copy for all equal clauses, since thousands of volumes lie in the same few zones."""
    return clause


def claim_template_names(workload: Json) -> frozenset[str]:
    """Returns the names of a StatefulSet's volumeClaimTemplates. Any other kind has none."""
    if workload.get("kind") != "StatefulSet":
        return frozenset()
    return frozenset(text_at(each, "metadata", "name") for each in list_at(workload, "spec", "volumeClaimTemplates"))
