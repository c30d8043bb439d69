"""Persistent volumes: the nodes from which a bound claim can be reached."""

from functools import lru_cache

from webhook.kube.fields import Json, dig, mapping, mappings, text, text_at
from webhook.kube.selectors import NODE_NAME, Clause, read_term

# For a volume of an in-tree plugin the scheduler swaps these keys for those of its CSI driver.
_TRANSLATED = "failure-domain.beta.kubernetes.io/"


def read_bound_volume(claim: Json) -> str | None:
    """A claim that is being deleted may be made again, for another volume."""
    if text_at(claim, "status", "phase") != "Bound" or dig(claim, "metadata", "deletionTimestamp"):
        return None
    return text(mapping(claim, "spec", ()), "volumeName", ("spec",)) or None


def read_node_affinity(volume: Json) -> Clause | None:
    """None if any node may reach it. The scheduler gives it only a node's labels, so matchFields always hold."""
    at = ("spec", "nodeAffinity", "required")
    required = mapping(mapping(mapping(volume, at[0], ()), at[1], at[:1]), at[2], at[:2])
    items = mappings(required, "nodeSelectorTerms", at)
    terms = filter(None, (read_term(item, (*at, "nodeSelectorTerms", index)) for index, item in enumerate(items)))
    clause = tuple(tuple(r for r in term if r.key != NODE_NAME and not r.key.startswith(_TRANSLATED)) for term in terms)
    return _shared(clause) if clause and all(clause) else None


@lru_cache(maxsize=1024)
def _shared(clause: Clause) -> Clause:
    """Thousands of volumes lie in the same few zones."""
    return clause


def claim_template_names(workload: Json) -> frozenset[str]:
    templates = dig(workload, "spec", "volumeClaimTemplates") if workload.get("kind") == "StatefulSet" else None
    return (
        frozenset(text_at(each, "metadata", "name") for each in templates)
        if isinstance(templates, list)
        else frozenset()
    )
