"""Places a pod by the devices that its claims can get, which a node's labels may not show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from webhook.engine.annotations import AnnotationReader, Annotations
from webhook.engine.claims.allocation import Allocated, allocate_claims
from webhook.engine.claims.card_limits import (
    Limit,
    default_limit,
    forbidden_devices,
    forbidden_names,
    has_chosen,
    own_limit,
    rejected_products,
    rule_limits,
    selector_limits,
    whole_limit,
)
from webhook.engine.claims.pod_claims import NamedClaim, PodClaims, asks_for_cards
from webhook.engine.findings import Finding
from webhook.engine.placement.allowed_cards import union
from webhook.engine.placement.placement import Default, Placement, Placements, Step
from webhook.engine.placement.without_labels import by_node_name
from webhook.engine.rules import for_claims, most_gpus
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.base import GpuRequest
from webhook.gpus.resources import DRA_PREFIX
from webhook.kube.selectors import HOSTNAME
from webhook.policy.policy import Rule
from webhook.text import counted, listed, quote
from webhook.workloads.metadata import MODELS
from webhook.workloads.pod import Pod

_MOST_ANNOTATED = 32  # claims of one pod whose annotations are read


def read_annotations(named: NamedClaim, reader: AnnotationReader) -> Annotations:
    """Returns what the claim's own gpu-policy/ annotations ask for."""
    return reader.read(Pod(annotations=dict(named.claim.annotations)))


class ClaimPlacements:
    """Stands in for Placements, for one pod that has claims for GPUs."""

    def __init__(
        self, by_labels: Placements, reader: AnnotationReader, pod: Pod, claims: PodClaims, fleet: Fleet
    ) -> None:
        self._by_labels, self._pod, self._claims, self._fleet = by_labels, pod, claims, fleet
        self._gpu_claims = list({named.title: named for named in claims.for_gpus}.values())[:_MOST_ANNOTATED]
        self._annotations = {named.title: read_annotations(named, reader) for named in self._gpu_claims}

    def get(
        self, request: GpuRequest, annotations: Annotations, rules: tuple[Rule, ...], restrict: bool = True
    ) -> Placement:
        """Returns the placement by labels, corrected by the devices that the claims can get on each node."""
        fleet, claims = self._fleet, self._claims
        limits = rule_limits(rules, fleet) if restrict else []
        findings = [*self._on_claims(annotations, limits)]
        only_claims = _only_by_claims(request)
        if only_claims and len(self._annotations) == 1 and not annotations.chooses and fleet.policy.places_pods:
            (of_claim,) = self._annotations.values()
            preferred = annotations.preferred or of_claim.preferred
            annotations = of_claim._replace(
                preferred=preferred, whole_cards=annotations.whole_cards or of_claim.whole_cards
            )
        base = self._by_labels.get(request, annotations, rules, restrict)
        of_claims = for_claims(rules, self._pod.namespace, fleet.policy)
        kept_to = {
            each.title: selector_limits(each, self._annotations[each.title], of_claims, restrict, fleet, claims.budget)
            for each in self._gpu_claims
            if not each.stored
        }
        allocated = allocate_claims(claims, [kept_to.get(named.title, []) for named in claims.named], fleet)

        ruled_out = [(limit.rule, self._may_break(allocated, limit)) for limit in limits]
        if not findings:
            findings += self._beside_forbidden(allocated, limits, ruled_out)
        ruled_out += self._over_cap(allocated, rules, request, findings)
        if annotations.chooses:
            ruled_out.append(("", self._unwanted(allocated, own_limit(annotations), ruled_out, findings)))
        parts = NO_NODES
        if all(asks_for_cards(named, fleet) for named in self._gpu_claims):
            parts = allocated.where(lambda outcome: not all(product.is_whole for product in outcome.products))
            if whole := whole_limit(annotations, rules):
                shared = parts if whole.rule else self._unwanted(allocated, whole, ruled_out, findings)
                ruled_out.append((whole.rule, shared))
                parts = NO_NODES
        usable = allocated.nodes - _all_of(ruled_out)
        if only_claims:
            base = self._without_misleading_labels(base, usable)
            chosen = any(has_chosen(named, self._annotations[named.title]) for named in self._gpu_claims)
            default = None if chosen or annotations.replaces_default else self._default(base, allocated, usable)
            base = replace(base, default=default)
        ruled_out = [(rule, nodes) for rule, nodes in (*base.ruled_out, *ruled_out) if nodes]
        left = _all_of(ruled_out) & self._selected(base.cards) & fleet.live
        cards = base.cards
        if left:  # no label keeps the pod off these nodes, so they are named
            sources = tuple(rule for rule, nodes in ruled_out if rule and nodes & left)
            cards = (*cards, Step(by_node_name(left, "NotIn", fleet), sources))
        models = union(name for own in self._annotations.values() for name in own.models)
        return replace(
            base,
            cards=cards,
            tolerations=(*base.tolerations, *fleet.policy.tolerations_for(models)),
            ruled_out=tuple(ruled_out),
            parts=parts,
            devices=tuple(allocated.reasons),
            findings=tuple(findings),
        )

    def _on_claims(self, annotations: Annotations, limits: list[Limit]) -> Iterator[Finding]:
        """Yields what is wrong with the annotations of new claims, and at most one finding on a forbidden model."""
        fleet = self._fleet
        found = [*forbidden_names(annotations, limits, (*self._pod.metadata_path, "annotations", MODELS), fleet)]
        for named in self._gpu_claims:
            own = self._annotations[named.title]
            if not named.stored:
                for finding in own.findings:
                    headline = f"{finding.field[0]} of {named.title}: {finding.lines[0]}"
                    yield finding._replace(field=named.field, lines=(headline, *finding.lines[1:]))
            found += forbidden_names(own, limits, named.field, fleet)
            found += forbidden_devices(named, limits, fleet, self._claims.budget)
        yield from sorted(found, key=lambda finding: finding.warn_only)[:1]

    def _may_break(self, allocated: Allocated, limit: Limit) -> NodeSet:
        """Returns the nodes on which the claims may get a card that the limit rejects."""
        rejected = rejected_products([limit], self._fleet)
        return allocated.where(lambda outcome: outcome.products & rejected)

    def _is_all(self, nodes: NodeSet, allocated: Allocated) -> bool:
        """Returns whether these are all the nodes that the claims could ever have."""
        return bool(nodes) and allocated.nodes <= nodes and not (self._fleet.unknown.node or self._fleet.devices.unseen)

    def _beside_forbidden(
        self, allocated: Allocated, limits: list[Limit], ruled_out: list[tuple[str, NodeSet]]
    ) -> Iterator[Finding]:
        """Yields a finding if the claims could get a forbidden card on every node that they fit."""
        if not self._is_all(_all_of(ruled_out), allocated):
            return
        limit = next(limit for limit, (_, nodes) in zip(limits, ruled_out, strict=True) if nodes)
        cards = self._fleet.devices.cards
        possible = (cards[product] for outcome in allocated.possible for product in outcome.products)
        titles = listed(sorted(card.title for card in possible if not limit.accepts(card)))
        named = next((named for named in self._gpu_claims if named.stored), self._gpu_claims[0])
        fix = "Add a selector for a permitted card to the claim."
        if not self._pod.claims:
            fix = "Such a limit cannot choose a card. Use a ResourceClaimTemplate, which is kept to the permitted ones."
        elif named.stored:
            fix += " A claim cannot be changed, so delete it and apply it again."
        headline = f"{named.title} could get {titles} on every node that it fits, but {limit.words}"
        yield Finding("forbidden-model", named.field, (headline, fix), limit.rule)

    def _over_cap(
        self, allocated: Allocated, rules: Sequence[Rule], request: GpuRequest, findings: list[Finding]
    ) -> list[tuple[str, NodeSet]]:
        """Returns at most one pair: the rule with the smallest maxGpusPerPod, and where the claims could pass it.

        If that is on every node, a refusal is added to `findings`. How many devices `All` and `firstAvailable` take
        depends on the node.
        """
        if not (smallest := most_gpus(rules)) or smallest.most < request.cards:
            return []
        cap, rule = smallest
        others = 0 if _only_by_claims(request) else request.cards - self._claims.least_gpus
        nodes = allocated.where(lambda outcome: others + outcome.gpus > cap)
        if self._is_all(nodes, allocated):
            least = counted(others + min(outcome.gpus for outcome in allocated.possible), "GPU")
            problem = f"could get {least} or more on every node that it fits"
            lines = (f"{problem}, but rule {quote(rule)} allows at most {cap}", f"Claim {cap} or fewer.")
            findings.append(Finding("too-many-gpus", self._gpu_claims[0].field, lines, rule))
        return [(rule, nodes)]

    def _unwanted(
        self, allocated: Allocated, limit: Limit, ruled_out: list[tuple[str, NodeSet]], findings: list[Finding]
    ) -> NodeSet:
        """Returns the nodes on which the pod may get a card that its own annotations, given as `limit`, rule out.

        A node with two models is used only if no other has the card, since the pod may get either there. A warning is
        then added to `findings`.
        """
        fleet = self._fleet
        rejected, nodes = rejected_products([limit], fleet), self._may_break(allocated, limit)
        mixed = nodes - allocated.where(lambda outcome: outcome.products <= rejected)
        if not mixed & fleet.certain or allocated.nodes - nodes - _all_of(ruled_out):
            return nodes
        headline = f"{fleet.names(mixed & fleet.certain)} has other cards too, which the claim may get"
        fix = "Put the gpu-policy/ annotations on the claim, or under the template's spec.metadata."
        findings.append(Finding("not-evaluated", (*self._pod.metadata_path, "annotations"), (headline, fix)))
        return nodes - mixed

    def _without_misleading_labels(self, base: Placement, usable: NodeSet) -> Placement:
        """Returns the placement without its affinity on labels, if that would keep the pod off a node that it may use.

        Otherwise the affinity stays: labels still steer an autoscaler, and stand for devices that are not published.
        What labels say of a node's card counts only where its devices are not seen.
        """
        fleet = self._fleet
        described = fleet.devices.unseen & fleet.with_card(lambda card: card.readings)
        ruled_out = [(rule, nodes & described) for rule, nodes in base.ruled_out]
        usable |= (fleet.devices.unseen & fleet.live) - _all_of(ruled_out)
        # Host names stand for what a node's slices show, which the claim's own selector follows on later nodes too.
        has_names = any(r.key == HOSTNAME for step in base.cards for term in step.clause for r in term)
        steps = base.cards if usable <= self._selected(base.cards) and not (has_names and fleet.devices.counted) else ()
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
        """Returns the default model's step, by labels if they select the right nodes, or else by the nodes' names.

        It is None if no rule has a default, or no live node that the pod may use would surely give it.
        """
        limit = default_limit(base.rules, self._fleet)
        if limit is None:
            return None
        others = self._may_break(allocated, limit)
        wanted = usable - others
        if base.default and wanted <= (selected := self._selected([base.default.step])) and not others & selected:
            return base.default
        if not wanted & self._fleet.live:
            return None
        step = Step(by_node_name(wanted & self._fleet.live, "In", self._fleet), (limit.rule,))
        return Default(step, self._fleet.policy.tolerations_for(limit.cards.within or frozenset()), wanted)

    def _selected(self, steps: Sequence[Step]) -> NodeSet:
        """Returns the nodes that meet all the steps."""
        nodes = self._fleet.index.everything
        for step in steps:
            nodes &= self._fleet.index.meeting_any(step.clause)
        return nodes


def _only_by_claims(request: GpuRequest) -> bool:
    """Returns whether all the pod's GPUs come through DRA, and none from a device plugin."""
    return all(name.startswith(DRA_PREFIX) for name in request.gpus)


def _all_of(ruled_out: Sequence[tuple[str, NodeSet]]) -> NodeSet:
    """Returns the nodes that any of the rules rules out."""
    return NodeSet.union(nodes for _, nodes in ruled_out)
