"""Places a pod by the devices that its claims can get, which a node's labels may not show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from webhook.dra.allocator import Outcome
from webhook.engine.annotations import AnnotationReader, Annotations
from webhook.engine.claims.allocation import Allocated, allocate_claims
from webhook.engine.claims.card_limits import (
    Limit,
    carried,
    default_limit,
    forbidden_devices,
    forbidden_names,
    has_chosen,
    own_limits,
    rule_limits,
)
from webhook.engine.claims.pod_claims import NamedClaim, PodClaims
from webhook.engine.findings import Finding
from webhook.engine.placement.allowed_cards import union
from webhook.engine.placement.placement import Default, Placement, Placements, Step
from webhook.engine.rules import for_claims, most_gpus
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.base import GpuRequest
from webhook.gpus.resources import DRA_PREFIX
from webhook.kube.selectors import HOSTNAME, NODE_NAME, Clause, Requirement
from webhook.policy.policy import Rule
from webhook.text import counted, listed, quote
from webhook.workloads.metadata import MODELS
from webhook.workloads.pod import Pod

_MOST_ANNOTATED = 32  # claims of one pod whose annotations are read


def read_annotations(named: NamedClaim, reader: AnnotationReader) -> Annotations:
    return reader.read(Pod(annotations=dict(named.claim.annotations)))


class ClaimPlacements:
    """Stands in for Placements, for one pod."""

    def __init__(
        self, by_labels: Placements, reader: AnnotationReader, pod: Pod, claims: PodClaims, fleet: Fleet
    ) -> None:
        self._by_labels, self._pod, self._claims, self._fleet = by_labels, pod, claims, fleet
        self._gpu_claims = list({named.title: named for named in claims.for_gpus}.values())[:_MOST_ANNOTATED]
        self._annotations = {named.title: read_annotations(named, reader) for named in self._gpu_claims}

    def get(
        self, request: GpuRequest, annotations: Annotations, rules: tuple[Rule, ...], restrict: bool = True
    ) -> Placement:
        fleet, claims = self._fleet, self._claims
        limits = rule_limits(rules, fleet) if restrict else []
        findings = [*self._on_claims(annotations, limits)]
        only_claims = all(name.startswith(DRA_PREFIX) for name in request.gpus)
        if only_claims and len(self._annotations) == 1 and not annotations.chooses and fleet.policy.places_pods:
            (of_claim,) = self._annotations.values()
            annotations = of_claim._replace(preferred=annotations.preferred or of_claim.preferred)
        base = self._by_labels.get(request, annotations, rules, restrict)
        of_claims = for_claims(rules, self._pod.namespace, fleet.policy)
        kept_to = {
            named.title: carried(named, self._annotations[named.title], of_claims, restrict, fleet, claims.budget)
            for named in self._gpu_claims
            if not named.stored
        }
        allocated = allocate_claims(claims, [kept_to.get(named.title, []) for named in claims.named], fleet)

        ruled_out = [(limit.rule, self._may_get(allocated, limit)) for limit in limits]
        findings += self._beside_forbidden(allocated, limits, ruled_out) if not findings else []
        ruled_out += self._over_cap(allocated, rules, request, findings)
        ruled_out += self._unwanted(allocated, annotations, ruled_out, findings)
        usable = _where(allocated, lambda _: True) - _all_of(ruled_out)
        if only_claims:
            base = self._without_misleading_labels(base, usable)
            chosen = any(has_chosen(named, self._annotations[named.title]) for named in self._gpu_claims)
            if chosen or annotations.models or annotations.min_memory:
                base = replace(base, default=None)
            else:
                base = replace(base, default=self._default(base, allocated, usable))
        ruled_out = [(rule, nodes) for rule, nodes in (*base.ruled_out, *ruled_out) if nodes]
        left = _all_of(ruled_out) & self._selected(base.cards) & fleet.live
        by_name = [Step(self._named(left, "NotIn"), tuple(rule for rule, nodes in ruled_out if rule and nodes & left))]
        models = union(name for own in self._annotations.values() for name in own.models)
        return replace(
            base,
            cards=(*base.cards, *(by_name if left else ())),
            tolerations=(*base.tolerations, *fleet.policy.tolerations_for(models)),
            ruled_out=tuple(ruled_out),
            devices=tuple(allocated.reasons),
            findings=tuple(findings),
        )

    def _on_claims(self, annotations: Annotations, limits: list[Limit]) -> Iterator[Finding]:
        fleet = self._fleet
        found = [*forbidden_names(annotations, limits, (*self._pod.metadata_path, "annotations", MODELS), fleet)]
        for named in self._gpu_claims:
            own = self._annotations[named.title]
            for finding in () if named.stored else own.findings:
                headline = f"{finding.field[0]} of {named.title}: {finding.lines[0]}"
                yield finding._replace(field=named.field, lines=(headline, *finding.lines[1:]))
            found += forbidden_names(own, limits, named.field, fleet)
            found += forbidden_devices(named, limits, fleet, self._claims.budget)
        yield from sorted(found, key=lambda finding: finding.warn_only)[:1]

    def _may_get(self, allocated: Allocated, limit: Limit) -> NodeSet:
        rejected = limit.rejected(self._fleet)
        return _where(allocated, lambda outcome: outcome.products & rejected)

    def _is_all(self, nodes: NodeSet, allocated: Allocated) -> bool:
        """Whether these are all the nodes that the claims could ever have."""
        fleet = self._fleet
        return (
            bool(nodes)
            and _where(allocated, lambda _: True) <= nodes
            and not (fleet.unknown.node or fleet.devices.unseen)
        )

    def _beside_forbidden(
        self, allocated: Allocated, limits: list[Limit], ruled_out: list[tuple[str, NodeSet]]
    ) -> Iterator[Finding]:
        if not self._is_all(_all_of(ruled_out), allocated):
            return
        limit = next(limit for limit, (_, nodes) in zip(limits, ruled_out, strict=True) if nodes)
        cards = self._fleet.devices.cards
        titles = listed(
            sorted(cards[p].title for o in allocated.possible for p in o.products if not limit.accepts(cards[p]))
        )
        named = next((named for named in self._gpu_claims if named.stored), self._gpu_claims[0])
        fix = "Add a selector for a permitted card to the claim."
        fix += " A claim cannot be changed, so delete it and apply it again." if named.stored else ""
        headline = f"{named.title} could get {titles} on every node that it fits, but {limit.words}"
        yield Finding("forbidden-model", named.field, (headline, fix), limit.rule)

    def _over_cap(
        self, allocated: Allocated, rules: Sequence[Rule], request: GpuRequest, findings: list[Finding]
    ) -> list[tuple[str, NodeSet]]:
        """How many devices `All` and `firstAvailable` take depends on the node."""
        if not (smallest := most_gpus(rules)) or smallest[0] < request.cards:
            return []
        (cap, rule), others = smallest, request.cards - sum(named.least_gpus for named in self._claims.named)
        others = 0 if all(name.startswith(DRA_PREFIX) for name in request.gpus) else others
        nodes = _where(allocated, lambda outcome: others + outcome.gpus > cap)
        if self._is_all(nodes, allocated):
            least = counted(others + min(outcome.gpus for outcome in allocated.possible), "GPU")
            headline = (
                f"could get {least} or more on every node that it fits, but rule {quote(rule)} allows at most {cap}"
            )
            findings.append(
                Finding("too-many-gpus", self._gpu_claims[0].field, (headline, f"Claim {cap} or fewer."), rule)
            )
        return [(rule, nodes)]

    def _unwanted(
        self,
        allocated: Allocated,
        annotations: Annotations,
        ruled_out: list[tuple[str, NodeSet]],
        findings: list[Finding],
    ) -> Iterator[tuple[str, NodeSet]]:
        """A node with two models is used only if no other has the card, since the pod may get either there."""
        for limit in own_limits(annotations):
            rejected, nodes = limit.rejected(self._fleet), self._may_get(allocated, limit)
            mixed = nodes - _where(allocated, lambda outcome: outcome.products <= rejected)  # noqa: B023
            if mixed & self._fleet.certain and not _where(allocated, lambda _: True) - nodes - _all_of(ruled_out):
                lines = (
                    f"{self._fleet.names(mixed & self._fleet.certain)} has other cards too, which the claim may get",
                    "Put the gpu-policy/ annotations on the claim, or under the template's spec.metadata.",
                )
                findings.append(Finding("not-evaluated", (*self._pod.metadata_path, "annotations"), lines))
                nodes -= mixed
            yield "", nodes

    def _without_misleading_labels(self, base: Placement, usable: NodeSet) -> Placement:
        """Labels still steer an autoscaler, and stand for devices that are not published. They are left out if they
        would keep the pod off a node that it may use."""
        fleet = self._fleet
        described = fleet.devices.unseen & fleet.with_card(lambda card: card.readings)
        ruled_out = [(rule, nodes & described) for rule, nodes in base.ruled_out]
        usable |= (fleet.devices.unseen & fleet.live) - _all_of(ruled_out)
        steps = base.cards if usable <= self._selected(base.cards) else ()
        can_be_avoided = fleet.live | fleet.repaired | (fleet.index.everything - self._selected(steps))
        return replace(
            base,
            filters=(),
            cards=steps,
            ruled_out=tuple((rule, nodes & can_be_avoided) for rule, nodes in ruled_out),
            forbidden=NO_NODES,
            unwanted=NO_NODES,
            doubtful=NO_NODES,
            impossible=False,
        )

    def _default(self, base: Placement, allocated: Allocated, usable: NodeSet) -> Default | None:
        limit = default_limit(base.rules, self._fleet)
        if limit is None:
            return None
        others = self._may_get(allocated, limit)
        wanted = usable - others
        if base.default and wanted <= (selected := self._selected([base.default.step])) and not others & selected:
            return base.default
        if not wanted & self._fleet.live:
            return None
        step = Step(self._named(wanted & self._fleet.live, "In"), (limit.rule,))
        return Default(step, self._fleet.policy.tolerations_for(limit.cards.within or frozenset()), wanted)

    def _selected(self, steps: Sequence[Step]) -> NodeSet:
        nodes = self._fleet.index.everything
        for step in steps:
            nodes &= self._fleet.index.meeting_any(step.clause)
        return nodes

    def _named(self, nodes: NodeSet, operator: str) -> Clause:
        """By the hostname label where that will do, because matchFields takes one name at a time."""
        members = [candidate.node for candidate in self._fleet.members(nodes)]
        by_label = Requirement(HOSTNAME, "In", tuple(node.labels.get(HOSTNAME, "") for node in members))
        if self._fleet.index.meeting(by_label) & self._fleet.live == nodes:
            return ((by_label._replace(operator=operator),),)
        each = tuple(Requirement(NODE_NAME, operator, (node.name,)) for node in members)
        return (each,) if operator == "NotIn" else tuple((requirement,) for requirement in each)


def _where(allocated: Allocated, test: Callable[[Outcome], object]) -> NodeSet:
    return NodeSet.union(nodes for outcome, nodes in allocated.possible.items() if test(outcome))


def _all_of(ruled_out: Sequence[tuple[str, NodeSet]]) -> NodeSet:
    return NodeSet.union(nodes for _, nodes in ruled_out)
