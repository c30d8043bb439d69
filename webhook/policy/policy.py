"""A policy in the form that the engine reads: names resolved and selectors compiled, once."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from webhook.gpus.catalogue import Catalogue, Models
from webhook.gpus.resources import GpuResources
from webhook.kube.selectors import Clause, Term, matches
from webhook.kube.taints import Toleration
from webhook.policy import schema
from webhook.policy.codes import Action, Mode

OWN_NAMESPACE = "gpu-policy"
SYSTEM_NAMESPACES = ("kube-system", "gpu-operator", "gpu-operator-resources", "nvidia-gpu-operator")
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    name: str
    mode: Mode
    namespaces: re.Pattern[str] | None
    excluded_namespaces: re.Pattern[str] | None
    namespace_selector: Term
    pod_selector: Term
    allowed: tuple[Models, ...] | None
    forbidden: Models
    defaults: tuple[Models, ...]
    preferred: tuple[Models, ...]
    node_terms: Clause
    tolerations: tuple[Toleration, ...]
    source: schema.Rule

    @property
    def restricts_cards(self) -> bool:
        return bool(self.forbidden) or self.allowed is not None or self.source.max_gpu_memory is not None

    @property
    def restricts(self) -> bool:
        return self.restricts_cards or self.source.max_gpus_per_pod is not None

    def covers_namespace(self, namespace: str) -> bool:
        if self.namespaces and not self.namespaces.match(namespace):
            return False
        return not (self.excluded_namespaces and self.excluded_namespaces.match(namespace))

    def applies(
        self, namespace: str, namespace_labels: Mapping[str, str] | None, labels: Mapping[str, str]
    ) -> bool | None:
        """None where the answer depends on namespace labels that are not known."""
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

    def exempt_namespaces(self, own_namespace: str) -> list[str]:
        return list(dict.fromkeys([*SYSTEM_NAMESPACES, own_namespace, *self.source.exempt.namespaces]))

    def tolerations_for(self, models: Models) -> tuple[Toleration, ...]:
        return tuple(t for named, tolerations in self.model_tolerations if named & models for t in tolerations)

    @property
    def places_pods(self) -> bool:
        """Whether pods get tolerations and what their annotations ask for."""
        return self.mode != "audit"

    @property
    def enforces(self) -> bool:
        return self.mode == "enforce" or any(rule.mode == "enforce" for rule in self.rules)
