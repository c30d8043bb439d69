"""Says how many pods a workload makes, and how many the fleet, its quotas and its queue let run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from webhook.cli.results import Result
from webhook.engine.checks.workload import kueue, queue_caps, quotas
from webhook.engine.workload.capacity import most_held
from webhook.engine.workload.packing import Bound
from webhook.engine.workload.pod_sets import JudgedWorkload
from webhook.kube.fields import Json
from webhook.text import counted, printable
from webhook.workloads.workload import Workload


class Limit(NamedTuple):
    """Says how many pods a quota or queue admits at once, and which resource runs out first."""

    pods: int
    by: str
    resource: str


def _tightest_limit(judged: JudgedWorkload) -> Limit | None:
    """Returns the quota or queue that admits the fewest pods, or None.

    Only those that count every pod set of the workload are compared. Pods of several sizes count as the smallest.
    """
    found = []
    for cap in (*quotas.ceilings(judged), *kueue.ceilings(judged), *queue_caps.ceilings(judged)):
        amounts = [amount for _, amount in cap.amounts if amount > 0]
        if amounts and len(amounts) == len(judged.verdicts):
            found.append(Limit(cap.most // min(amounts), cap.title, cap.resource))
    return min(found, default=None)


class Whole(NamedTuple):
    """Holds the counts for a workload as a whole."""

    workload: Workload
    gpu_pods: int
    bound: Bound | None  # None: nothing known bounds it
    limit: Limit | None  # of its quotas and its queue

    @property
    def pods(self) -> int:
        return sum(pod_set.at_once for pod_set in self.workload.pod_sets)

    @property
    def worth_showing(self) -> bool:
        return self.pods > 1 and self.gpu_pods > 0

    def to_json(self) -> Json:
        return {
            "kind": self.workload.kind,
            "namespace": self.workload.stored_in or self.workload.namespace,
            "name": self.workload.name,
            "pods": self.pods,
            "gpuPods": self.gpu_pods,
            "gang": self.workload.gang,
            "holds": self.bound.pods if self.bound else None,
            "tightest": self.bound.resource if self.bound else None,
            "limit": self.limit._asdict() if self.limit else None,
        }

    def lines(self) -> Iterator[str]:
        if not self.worth_showing:
            return
        gang = self.workload.gang
        together = "Each can run by itself." if gang < 2 else f"{gang:,} must run together."
        yield printable(f"{self.workload.title}: {counted(self.pods, 'pod')}, {self.gpu_pods:,} with GPUs. {together}")
        if self.bound:
            pods, resource = self.bound
            yield printable(f"  The empty fleet holds at most {pods:,} such GPU pods: {resource} runs out first.")
        else:
            yield "  No bound is known on how many the fleet holds."
        if self.limit:
            pods, by, resource = self.limit
            yield printable(f"  At most {pods:,} are admitted at once, by {by}: {resource} runs out first.")


def whole_of(results: Sequence[Result]) -> Whole:
    """Returns the counts for a workload, given the results for its pod specs."""
    workload, fleet = results[0].workload, results[0].engine.fleet
    verdicts = {result.template.path: result.verdict for result in results if result.verdict.context}
    pod_sets = [each for each in workload.pod_sets if each.template.path in verdicts and each.template.count]
    in_order = [verdicts[pod_set.template.path] for pod_set in pod_sets]
    judged = JudgedWorkload(replace(workload, pod_sets=tuple(pod_sets)), in_order, fleet)
    gpu_pods = sum(pod_set.at_once for pod_set in pod_sets)
    return Whole(workload, gpu_pods, most_held(fleet, judged.pod_sets), _tightest_limit(judged))
