"""Holds a policy in the form that the engine reads, with names resolved and selectors compiled once."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from webhook.gpus.catalogue import Catalogue, Models
from webhook.gpus.resources import GpuResources
from webhook.kube.selectors import Clause, Term, matches
from webhook.kube.taints import Toleration
from webhook.policy import schema
from webhook.policy.codes import Action, Mode

OWN_NAMESPACE = "gpu-policy"
SYSTEM_NAMESPACES = (
    "kube-system",
    *("gpu-operator", "gpu-operator-resources", "nvidia-gpu-operator"),
    # KAI and Run:ai make a pod there that holds a card for the fractions of it, which have been judged already.
    *("kai-resource-reservation", "runai-reservation"),
)
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """The pods that a rule, a reservation or an exception is for. All of its parts must hold."""

    namespaces: re.Pattern[str] | None
    excluded_namespaces: re.Pattern[str] | None
    namespace_selector: Term
    pod_selector: Term

    def covers_namespace(self, namespace: str) -> bool:
        """Returns whether the namespace passes by its name. Its labels are not looked at."""
        if self.namespaces and not self.namespaces.match(namespace):
            return False
        return not (self.excluded_namespaces and self.excluded_namespaces.match(namespace))

    def applies(
        self, namespace: str, namespace_labels: Mapping[str, str] | None, labels: Mapping[str, str]
    ) -> bool | None:
        """Returns whether a pod matches, or None where that depends on namespace labels that are not known."""
        if not namespace and (self.namespaces or self.excluded_namespaces or self.namespace_selector):
            return False  # its pods are judged in the namespaces where they are made
        if not self.covers_namespace(namespace) or (self.pod_selector and not matches(self.pod_selector, labels)):
            return False
        for requirement in self.namespace_selector:
            if requirement.key == NAMESPACE_NAME_LABEL:
                if not requirement.holds(namespace):
                    return False
            elif namespace_labels is not None and not requirement.holds(namespace_labels.get(requirement.key)):
                return False
        if namespace_labels is None and any(r.key != NAMESPACE_NAME_LABEL for r in self.namespace_selector):
            return None
        return True


@dataclass(frozen=True, slots=True, eq=False)
class Rule(Match):
    name: str
    mode: Mode
    allowed: tuple[Models, ...] | None
    forbidden: Models
    defaults: tuple[Models, ...]
    preferred: tuple[Models, ...]
    node_terms: Clause
    tolerations: tuple[Toleration, ...]
    source: schema.Rule

    @property
    def restricts_cards(self) -> bool:
        """Returns whether it limits which cards a pod may have, by model or by memory."""
        return bool(self.forbidden) or self.allowed is not None or self.source.max_gpu_memory is not None

    @property
    def restricts(self) -> bool:
        """Returns whether it limits the cards or sets a cap."""
        source = self.source
        caps = (source.max_gpus_per_pod, source.max_gpus_per_workload, source.max_per_gpu, source.max_runtime)
        return self.restricts_cards or any(cap is not None for cap in caps)


@dataclass(frozen=True, slots=True, eq=False)
class Reservation(Match):
    """Nodes that are kept for some pods. The pods that it matches are its owners."""

    name: str
    nodes: Term
    tolerations: tuple[Toleration, ...]


@dataclass(frozen=True, slots=True, eq=False)
class RuleException(Match):
    """Lifts some rules for the pods that it matches, until a date."""

    source: schema.RuleException


@dataclass(frozen=True, eq=False)
class Policy:
    source: schema.GPUPolicy
    revision: str
    mode: Mode
    catalogue: Catalogue
    resources: GpuResources
    tolerations: tuple[Toleration, ...]
    model_tolerations: tuple[tuple[Models, tuple[Toleration, ...]], ...]
    checks: Mapping[str, Action]
    rules: tuple[Rule, ...]
    modes: Mapping[str, Mode]  # by the name of the rule
    reservations: tuple[Reservation, ...]
    exceptions: tuple[RuleException, ...]
    today: str = "9999-99-99"  # in UTC. Until `on` gives the date, every exception has ended

    def on(self, day: str) -> "Policy":
        """Returns the policy as it stands on a day, such as 2027-03-01, which decides what exceptions have ended."""
        return replace(self, today=day)

    def has_ended(self, exception: RuleException) -> bool:
        return exception.source.until < self.today

    @property
    def matches(self) -> tuple[Match, ...]:
        return (*self.rules, *self.reservations, *self.exceptions)

    def exempt_namespaces(self, own_namespace: str) -> list[str]:
        return list(dict.fromkeys([*SYSTEM_NAMESPACES, own_namespace, *self.source.exempt.namespaces]))

    def tolerations_for(self, models: Models) -> tuple[Toleration, ...]:
        """Returns the tolerations that the policy's `models` gives a pod that names one of these."""
        return tuple(t for named, tolerations in self.model_tolerations if named & models for t in tolerations)

    @cached_property
    def workload_caps(self) -> list[Rule]:
        """Returns the rules with maxGpusPerWorkload. The enforced ones come first, and then those that allow least."""
        capping = [rule for rule in self.rules if rule.source.max_gpus_per_workload is not None]
        return sorted(capping, key=lambda rule: (rule.mode != "enforce", rule.source.max_gpus_per_workload))

    def mildest(self, rules: Iterable[str]) -> str:
        """Returns the name of the rule among these whose mode does least, or "" if there are none."""
        return min(rules, key=lambda name: ("audit", "warn", "enforce").index(self.modes[name]), default="")

    @property
    def places_pods(self) -> bool:
        """Returns whether pods get tolerations and what their annotations ask for."""
        return self.mode != "audit"

    @property
    def guards_nodes(self) -> bool:
        """Returns whether reservations and guardOrdinaryPods keep pods off nodes, and do not only report."""
        return self.mode == "enforce"

    @property
    def enforces(self) -> bool:
        """Returns whether the policy or any of its rules is in the mode `enforce`."""
        return self.mode == "enforce" or any(rule.mode == "enforce" for rule in self.rules)
