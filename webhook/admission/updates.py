"""Tells what an update's author changed from what a controller wrote. A refused write would wedge the controller.

The author's part of a workload is its containers, its counts, our annotations and its queue. Where no queue manages
the workload, the rest of its templates is the author's too. Who sends the update proves nothing, since GitOps tools
send authors' changes and Ray's autoscaler uses a tenant's account.
"""

from collections import Counter
from typing import NamedTuple

import orjson

from webhook.engine.annotations import our_annotations
from webhook.engine.verdict import Verdict
from webhook.gpus.sharing import POD_ANNOTATIONS
from webhook.kube.fields import dig, list_at, text_at
from webhook.queues import kai, volcano
from webhook.workloads.templates import Template
from webhook.workloads.workload import Workload

_CONTAINER_LISTS = ("initContainers", "containers")
_REQUEST_FIELDS = ("resources", "resourceClaims")  # with which a pod asks for more, beside its containers
# With these, Kueue admits a part of a workload's count, and lets the rest wait.
_PARTIAL_ADMISSION, _ELASTIC = "kueue.x-k8s.io/job-min-parallelism", "kueue.x-k8s.io/elastic-job"


class Judged(NamedTuple):
    """One side of an update: the workload, and the verdicts on its templates."""

    workload: Workload
    verdicts: list[Verdict]

    @property
    def templates(self) -> list[Template]:
        """Returns the templates that were judged. A TrainJob may have one only through its runtime."""
        return [verdict.template for verdict in self.verdicts if verdict.template]

    @property
    def is_complete(self) -> bool:
        """Returns whether the workload was small enough, and the time long enough, to judge all its templates."""
        judged = {template.path for template in self.templates}
        return not self.workload.too_large and all(template.path in judged for template in self.workload.templates)

    def annotation(self, key: str) -> str:
        """Returns an annotation of the workload itself, or "" if it has none."""
        return text_at(self.workload.object, "metadata", "annotations", key)


class Update(NamedTuple):
    """A workload before and after an update."""

    old: Judged
    new: Judged
    was_queued: bool  # the old one showed that Kueue manages it
    is_from_controller: bool

    @property
    def is_queued(self) -> bool:
        """Returns whether a queue may be writing the placement. One that needs no label shows only by suspending."""
        suspension_changes = self.old.workload.is_suspended != self.new.workload.is_suspended
        return self.was_queued or suspension_changes or any(template.queued for template in self.new.templates)

    @property
    def is_authors_change(self) -> bool:
        """Returns whether the update changes the author's part, or raises a count that no queue lets wait."""
        old, new = (_authors_parts(side, self.is_queued) for side in (self.old, self.new))
        if old.keys() != new.keys():
            return True
        is_elastic = self.new.annotation(_ELASTIC) == "true" or self.new.annotation(_PARTIAL_ADMISSION)
        if self.restores_a_count or (self.is_queued and is_elastic):
            return False
        return self.new.workload.gang > self.old.workload.gang or any(new[part] - old[part] for part in new)

    @property
    def restores_a_count(self) -> bool:
        """Returns whether Kueue may be putting back the count of a workload that it had admitted in part.

        It does so as it suspends the workload, or in a second write.
        """
        if not (self.new.workload.is_suspended and any(template.queued for template in self.new.templates)):
            return False
        is_second_write = self.is_from_controller and bool(self.old.annotation(_PARTIAL_ADMISSION))
        return is_second_write or not self.old.workload.is_suspended


def _authors_parts(side: Judged, is_queued: bool) -> dict[bytes, Counter[str]]:
    """Returns the author's part of each template, with the counts of the pods that are made of it."""
    parts: dict[bytes, Counter[str]] = {}
    for template in side.templates:
        if part := _authors_part(side.workload, template, is_queued):
            counts = template.count._asdict() if template.count else {"at_once": 1}
            parts.setdefault(part, Counter()).update(counts)
    return parts


def _authors_part(workload: Workload, template: Template, is_queued: bool) -> bytes:
    """Returns what the author wrote of a template, in a form that can be compared. It is empty if that is nothing."""
    spec, annotations = template.spec, dig(template.metadata, "annotations")
    annotations = annotations if isinstance(annotations, dict) else {}
    # Kueue adds a container with nothing in it where a kind needs one to hold the placement.
    containers = [[each for each in list_at(spec, key) if dig(each, "resources")] for key in _CONTAINER_LISTS]
    asks = [
        *containers,
        *map(spec.get, _REQUEST_FIELDS),
        our_annotations({key: value for key, value in annotations.items() if isinstance(value, str)}),
        *map(annotations.get, POD_ANNOTATIONS),
        spec if template.resources_only else None,
    ]
    if is_queued and not any(asks):
        return b""
    queues = template.queue, kai.queue_name(workload.object, template), volcano.queue_name(workload.object, template)
    rest = None if is_queued else (spec, dig(template.metadata, "labels"))
    return orjson.dumps((asks, queues, rest), option=orjson.OPT_SORT_KEYS)
