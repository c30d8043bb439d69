"""Defines what a filter is given, and what it yields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from webhook.fleet.candidates import Candidate
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.pod import Constraints
from webhook.kube.selectors import Term, describe_clause
from webhook.workloads.pod import Pod


class Addition(NamedTuple):
    """Something that we add to a pod, and the rules that call for it."""

    field: str
    value: Any
    rules: tuple[str, ...]

    @property
    def shown_value(self) -> str:
        """Returns the value as a message shows it."""
        is_clause = self.field in ("nodeSelector", "affinity", "preference")
        return describe_clause(self.value) if is_clause else str(self.value)

    def describe(self) -> str:
        """Returns the field and its value, for a message."""
        return f"{self.field} {self.shown_value}"


@dataclass(slots=True)
class PodInfo:
    """A pod as the scheduler will meet it."""

    pod: Pod
    requests: Mapping[str, int]  # in the terms of Candidate.amounts
    constraints: Constraints  # the pod's own, with the additions
    additions: Sequence[Addition] = ()
    ruled_out: Sequence[tuple[str, NodeSet]] = ()  # nodes with the wrong card, by rule; "" is the pod's annotations
    reserved: Sequence[tuple[str, NodeSet]] = ()  # nodes that are kept for others, by reservation
    devices: Sequence["Reason"] = ()  # why its claims cannot be allocated
    runtime_selector: Term = ()  # of a RuntimeClass that a rule sets

    @property
    def stored_constraints(self) -> Constraints:
        """Returns the constraints as an autoscaler will read them, once the API server has added that selector."""
        if not self.runtime_selector:
            return self.constraints
        return self.constraints._replace(selector=self.constraints.selector + self.runtime_selector)

    def selected_value(self, key: str) -> str:
        """Returns the one value of a label that the pod requires, or else that its namespace gives it, or ""."""
        return self.stored_constraints.required_value(key) or self.pod.default_selector.get(key, "")


@dataclass(slots=True)
class Reason:
    """Keeps a pod off some candidates. It is worded only when someone asks, which most reviews never do."""

    nodes: NodeSet
    # Set where this is no proof. A pod that nothing else keeps off these candidates is `unknown`, in these words.
    doubt: str = field(default="", kw_only=True)
    fix: str = field(default="", kw_only=True)

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        raise NotImplementedError

    def refusal(self, fleet: Fleet, nodes: NodeSet) -> tuple[str, ...]:
        """Returns the cause and then any fix, for a pod that only this reason keeps off those nodes."""
        cause = f"{fleet.describe(nodes)} would take it, but {self.describe(fleet, fleet.first(nodes))}"
        return (cause, self.fix) if self.fix else (cause,)
