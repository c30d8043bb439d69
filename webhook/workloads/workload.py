"""An object as a whole: its pod templates, how many pods each makes, and whether they only work together."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from webhook.kube.fields import Json, text_at
from webhook.workloads.kinds import KINDS
from webhook.workloads.kinds.kind import Count, Kind, Uncounted, independent
from webhook.workloads.limits import TooLarge
from webhook.workloads.templates import Template, group_of, name_of, namespace_of, read_templates


class PodSet(NamedTuple):
    """The pods of one template. Where the object does not tell, the counts are the smallest that it could mean."""

    template: Template
    at_once: int  # when the workload has all that it asks for
    least: int  # must run together for it to work; in a gang, those that no other pod can stand in for
    queued: int  # the least that Kueue admits this pod set with


@dataclass(slots=True)
class Workload:
    object: Json
    kind: str
    namespace: str
    name: str
    pod_sets: tuple[PodSet, ...] = ()
    gang: int = 0  # the least pods that must all run at once; 0 if it is no gang
    queued_whole: bool = False  # Kueue admits all its pod sets at once, not pod by pod
    too_large: str = ""  # why it was not read

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"

    @property
    def is_judged(self) -> bool:
        return bool(self.pod_sets or self.too_large)

    @property
    def templates(self) -> list[Template]:
        return [pod_set.template for pod_set in self.pod_sets]

    def least_total(self, amount: Callable[[PodSet], int]) -> int:
        """The least of something that it must hold at one time, given what one pod of each set takes.

        A gang needs each set's own minimum, and the smallest pods for the rest. Anything else needs its largest pod.
        """
        if not self.gang:
            return max((amount(pod_set) for pod_set in self.pod_sets if pod_set.least), default=0)
        total, wanted = 0, self.gang - sum(pod_set.least for pod_set in self.pod_sets)
        for pod_set in sorted(self.pod_sets, key=amount):
            more = min(wanted, pod_set.at_once - pod_set.least)
            total += (pod_set.least + more) * amount(pod_set)
            wanted -= more
        return total


def read_workload(obj: Json, default_namespace: str, fragment: bool = False) -> Workload:
    """`fragment` says that the object is known to be a patch."""
    workload = Workload(obj, text_at(obj, "kind"), namespace_of(obj, default_namespace), name_of(obj))
    try:
        templates = read_templates(obj, default_namespace, fragment)
    except TooLarge as error:
        workload.too_large = str(error)
        return workload
    workload.pod_sets = tuple(PodSet(template, *independent(0 if template.dormant else 1)) for template in templates)
    kind = KINDS.get((group_of(obj), workload.kind))
    if kind and not fragment:  # a patch's base may set any count
        with suppress(Uncounted):
            _count(workload, kind)
    return workload


def _count(workload: Workload, kind: Kind) -> None:
    counts = [_count_of(template, kind, workload.object) for template in workload.templates]
    known = [count for count in counts if count]
    gang = kind.gang(workload.object, known) if kind.gang else 0
    # A gang that is smaller than its sets' minimums together is made of any of its pods.
    anyone = gang < sum(count.least for count in known)
    pod_sets = []
    for pod_set, count in zip(workload.pod_sets, counts, strict=True):
        if count is None:
            count = Count(0, 0, 0) if gang else Count(*pod_set[1:])._replace(queued=0 if known else pod_set.queued)
        elif anyone:
            count = count._replace(least=0 if gang else min(count.least, 1))
        pod_sets.append(PodSet(pod_set.template, *count))
    workload.pod_sets, workload.gang, workload.queued_whole = tuple(pod_sets), gang, kind.queued_whole and bool(known)


def _count_of(template: Template, kind: Kind, obj: Json) -> Count | None:
    for pods in kind.pods:
        to_holder = pods.holder.split(".") if pods.holder else []
        steps = to_holder + (pods.spec.split(".") if pods.spec else [])
        if len(steps) == len(template.path) and all(a in ("*", b) for a, b in zip(steps, template.path, strict=True)):
            holder: Any = obj
            for step in template.path[: len(to_holder)]:
                holder = holder[step]
            return pods.counter(holder, obj) if isinstance(holder, dict) else None
    return None
