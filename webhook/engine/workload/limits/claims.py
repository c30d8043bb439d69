"""Reads the access modes of a PersistentVolumeClaim that several pods mount."""

from collections.abc import Iterator, Sequence

from webhook.engine.workload.domains import EACH_NODE, WHOLE_CLUSTER, DomainLimit
from webhook.engine.workload.pod_sets import JudgedPodSet
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import UNLIMITED
from webhook.kube.volumes import ONE_NODE, ONE_POD
from webhook.sources.volumes import VOLUME_CLAIMS
from webhook.text import shorten
from webhook.workloads.pod import read_volume_claims

_FIX = "Use a ReadWriteMany claim, or give each pod a claim of its own."


def claim_limits(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> Iterator[DomainLimit]:
    """Yields a limit for each group of sets that share a claim which only one pod, or only one node, may use."""
    claims = fleet.snapshot.objects(VOLUME_CLAIMS)
    mounting: dict[tuple[str, str], list[JudgedPodSet]] = {}  # by the claim's access mode and name
    for each in pod_sets:
        for name in dict.fromkeys(read_volume_claims(each.template.spec, each.template.claim_templates)):
            if (claim := claims.get(f"{each.template.namespace}/{name}")) and claim.access:
                mounting.setdefault((claim.access, name), []).append(each)
    seen = set()
    for (access, name), group in mounting.items():
        if (access, *group) in seen:
            continue
        seen.add((access, *group))
        claim_is = f"They share claim {shorten(name)}, which is {access}"
        if access == ONE_POD:
            cause = f"{claim_is}: one pod may use it at a time."
            yield DomainLimit(WHOLE_CLUSTER, group, 1, cause, f"claim {shorten(name)}", _FIX)
        elif access == ONE_NODE and (group := [each for each in group if each.candidates is not None]):
            # The scheduler does not check this, and a file share may mount on a second node all the same.
            cause, room = f"{claim_is}: one node may attach it at a time.", f"room beside claim {shorten(name)}"
            yield DomainLimit(EACH_NODE, group, UNLIMITED, cause, room, _FIX, domains=1, is_proof=False)
