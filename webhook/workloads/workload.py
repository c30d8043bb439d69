"""Reads an object as a whole: its pod templates, how many pods each makes, and whether they only work together."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, dig, text_at
from webhook.workloads.identity import controller_of, group_of, name_of, namespaces_of, title_of
from webhook.workloads.kinds import KINDS
from webhook.workloads.kinds.kind import Kind, Uncounted
from webhook.workloads.limits import TooLarge
from webhook.workloads.templates import Template, read_templates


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
    namespace: str  # of its pods
    name: str
    pod_sets: tuple[PodSet, ...] = ()
    gang: int = 0  # the least pods that must all run at once; 0 if it is no gang
    queued_whole: bool = False  # Kueue admits all its pod sets at once, not pod by pod
    queued_by_default: bool = False  # it names no queue, and is taken to get its namespace's default LocalQueue
    staged: bool = False  # its pod sets may run one after another, as a workflow's steps do
    fragment: bool = False
    too_large: str = ""  # why it was not read
    stored_in: str = ""  # its own namespace, if it sends its pods to another
    owner_in_doubt: bool = False  # it names a controller as its owner, but nothing shows that a controller wrote it

    @property
    def title(self) -> str:
        return title_of(self.kind, self.stored_in or self.namespace, self.name)

    @property
    def is_judged(self) -> bool:
        """Returns whether the object has pods to judge, or may have."""
        return bool(self.pod_sets or self.too_large) or self.kind == "TrainJob"  # its runtime may give it pods

    @property
    def templates(self) -> list[Template]:
        return [pod_set.template for pod_set in self.pod_sets]

    @property
    def is_suspended(self) -> bool:
        """Returns whether it is told to run no pods, by its author or by a queue."""
        return is_suspended(self.object)

    @property
    def may_be_left_by_kueue(self) -> bool:
        """Returns whether Kueue may ignore its label. Kueue suspends what it manages, before we validate it."""
        kind = KINDS.get((group_of(self.object), self.kind))
        return bool(kind and kind.kueue_opt_in) and not self.is_suspended

    def without_owner(self) -> "Workload":
        """Returns the same workload as if it named no owner."""
        obj = self.object | {"metadata": self.object["metadata"] | {"ownerReferences": None}}
        return read_workload(obj, self.namespace, self.fragment)

    def template_at(self, path: FieldPath) -> Template:
        """Returns an empty template at the path, which serves only to say where a finding is."""
        return Template(self.kind, self.namespace, self.name, path, {}, None, ("metadata",), stored_in=self.stored_in)

    def least_total(self, amount: Callable[[PodSet], int]) -> int:
        """Returns the least of something that it must hold at one time, given what one pod of each set takes.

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
    """Returns the object with its pod sets, or with `too_large` set. `fragment` says that it is known to be a patch."""
    namespace, stored_in = namespaces_of(obj, default_namespace)
    workload = Workload(obj, text_at(obj, "kind"), namespace, name_of(obj), fragment=fragment, stored_in=stored_in)
    try:
        templates = read_templates(obj, default_namespace, fragment)
    except TooLarge as error:
        workload.too_large = str(error)
        return workload
    if len(templates) == 1 and templates[0].is_pod:
        return workload_of_pod(obj, templates[0], fragment)
    # What has a uid comes from a cluster, which has judged it. The webhook goes by who writes it instead.
    workload.owner_in_doubt = bool(controller_of(obj.get("metadata"))) and not text_at(obj, "metadata", "uid")
    kind = KINDS.get((group_of(obj), workload.kind)) or Kind("", workload.kind)
    counts = [template.count for template in templates if template.count]
    # A patch's base may set any count.
    is_patch = fragment or (kind.gang and any(template.partial for template in templates))
    if kind.gang and not is_patch:
        with suppress(Uncounted):
            workload.gang = kind.gang(obj, counts)
    workload.staged = kind.is_staged(obj) or (not workload.gang and len(counts) < len(templates))
    workload.queued_whole = kind.queued_whole and bool(counts) and not is_patch
    # A gang that is smaller than its sets' minimums together is made of any of its pods.
    interchangeable = workload.gang < sum(count.least for count in counts)
    workload.pod_sets = tuple(_pod_set(template, workload, interchangeable) for template in templates)
    return workload


def workload_of_pod(obj: Json, template: Template, fragment: bool = False) -> Workload:
    """Returns a Pod as a workload of one."""
    pods = 0 if template.dormant else 1
    pod_sets = (PodSet(template, pods, pods, pods),)
    return Workload(obj, template.kind, template.namespace, template.name, pod_sets, fragment=fragment)


def _pod_set(template: Template, workload: Workload, interchangeable: bool) -> PodSet:
    """Returns a template with its counts. `interchangeable` says that any of the gang's pods can make up its size."""
    if template.count is None:
        pods = 0 if template.dormant or workload.gang else 1
        return PodSet(template, pods, pods, 0 if workload.queued_whole else pods)
    at_once, least, queued = template.count
    if not workload.gang:
        least = min(at_once, 1)
    elif interchangeable:
        least = 0
    return PodSet(template, at_once, least, queued)


def is_suspended(obj: Json) -> bool:
    """Returns whether `suspend` is set in the spec, or one level down, as in `runPolicy` or `rayClusterConfig`."""
    spec = obj.get("spec")
    return isinstance(spec, dict) and any(dig(part, "suspend") is True for part in (spec, *spec.values()))
