"""Reads the tolerations. A pod with nodeName skips the scheduler, so only NoExecute holds for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.autoscalers.compute_class import COMPUTE_CLASS
from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.kube.taints import Taint, untolerated


@dataclass(slots=True)
class Untolerated(Reason):
    taint: Taint

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return f"taint {self.taint}"


def filter_taints(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields a reason for each taint that the pod does not tolerate, with the candidates that have it."""
    for taint in untolerated(fleet.index.taints, info.constraints.tolerations):
        if taint.key == COMPUTE_CLASS and taint.value == info.selected_value(COMPUTE_CLASS):
            continue  # GKE gives the pod this toleration when it is created
        if not info.constraints.node_name or taint.effect == "NoExecute":
            reason = Untolerated(fleet.index.taints[taint], taint)
            if info.pod.gains_tolerations:
                reason.doubt = f"one would if the pod is given a toleration for {taint} later"
            yield reason
