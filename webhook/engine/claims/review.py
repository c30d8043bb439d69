"""Judges a ResourceClaim that is being created."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.dra.budget import Budget
from webhook.dra.claims import MOST_EXPRESSION_BYTES, MOST_SELECTORS, Claim
from webhook.dra.restriction import MARK, add_selectors, write_selector, write_whole_selector
from webhook.engine.annotations import AnnotationReader
from webhook.engine.claims.card_limits import Limit, forbidden_devices, forbidden_names, rule_limits, selector_limits
from webhook.engine.claims.placement import read_annotations
from webhook.engine.claims.pod_claims import NamedClaim, with_gpu_alternatives
from webhook.engine.findings import Finding
from webhook.engine.placement.reservations import find_reserved_nodes
from webhook.engine.rules import for_claims, match_rules, most_gpus
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import Json
from webhook.policy.policy import Rule
from webhook.text import counted, quote
from webhook.workloads.metadata import MODELS
from webhook.workloads.pod import Pod

_REQUESTS = ("spec", "devices", "requests")
_ANNOTATIONS = ("metadata", "annotations")


class ClaimVerdict(NamedTuple):
    findings: list[Finding]
    patch: list[Json]
    rules: list[str]  # the names of those that the patch comes from
    lacks_namespace: bool = False


def judge_claim(
    claim: Claim, namespace: str, namespace_labels: Mapping[str, str] | None, fleet: Fleet, reader: AnnotationReader
) -> ClaimVerdict:
    """Returns the selectors to add to a new claim, and its findings before any mode applies."""
    policy, budget = fleet.policy, Budget()
    named = with_gpu_alternatives(NamedClaim("the claim", _REQUESTS, claim), fleet, budget)
    if not named.gpu_alternatives:
        return ClaimVerdict([], [], [])
    matched = match_rules(policy, Pod(namespace), namespace_labels)
    if reserved_nodes := find_reserved_nodes(matched.owns, fleet):
        fleet = reserved_nodes.fleet
    rules = for_claims(matched.enforced, namespace, policy)
    annotations, restrictions = read_annotations(named, reader), rule_limits(rules, fleet)
    forbidden = [
        *forbidden_names(annotations, restrictions, (*_ANNOTATIONS, MODELS), fleet),
        *forbidden_devices(named, restrictions, fleet, budget),
    ]
    findings = [finding._replace(field=(*_ANNOTATIONS, *finding.field)) for finding in annotations.findings]
    findings += [*sorted(forbidden, key=lambda finding: finding.warn_only)[:1], *_over_cap(named, rules)]
    # Where `checks` lets a claim have a forbidden card, it must not be steered off it.
    restrict = all(finding.warn_only or finding.action(policy) == "deny" for finding in forbidden)
    limits = selector_limits(named, annotations, rules, restrict, fleet, budget)
    all_drivers = frozenset[str]().union(*named.gpu_alternatives.values())
    selectors = {driver: _selectors(driver, limits, fleet) for driver in all_drivers}
    patch: list[Json] = []
    for alternative, drivers in named.gpu_alternatives.items():
        texts = (text for driver in sorted(drivers) for text in selectors[driver])
        added = [text for text in texts if text and text not in alternative.selectors]
        if len(alternative.selectors) + len(added) > MOST_SELECTORS:
            headline = f"has no room for the selector that keeps it to its cards; a request takes {MOST_SELECTORS}"
            field = ("spec", *alternative.path, "selectors")
            findings.append(Finding("too-complex", field, (headline, "Join two with &&.")))
        else:
            patch += add_selectors(alternative, added)
    sources = list(dict.fromkeys(limit.rule for limit in limits if limit.rule and patch))
    return ClaimVerdict(findings, patch, sources, bool(matched.undecided))


def _over_cap(named: NamedClaim, rules: Sequence[Rule]) -> list[Finding]:
    """Returns a finding if the claim alone asks for more than maxGpusPerPod.

    A pod that was admitted before its claim existed is caught here.
    """
    if not (smallest := most_gpus(rules)) or named.least_gpus <= smallest.most:
        return []
    cap, rule = smallest
    headline = f"asks for {counted(named.least_gpus, 'GPU')}, but rule {quote(rule)} allows at most {cap} for one pod"
    return [Finding("too-many-gpus", _REQUESTS, (headline,), rule)]


def _selectors(driver: str, limits: Sequence[Limit], fleet: Fleet) -> list[str]:
    """Returns the selector for a driver's models and sizes, which may be "", and then any for whole cards."""
    by_product = _selector(driver, [limit for limit in limits if not limit.whole], fleet)
    return [by_product, *(MARK + write_whole_selector(driver) for limit in limits if limit.whole)]


def _selector(driver: str, limits: Sequence[Limit], fleet: Fleet) -> str:
    """Returns the CEL selector that keeps a driver's devices to the limits, or "" if it would change nothing.

    The catalogue's names are left out if they make it too long.
    """
    if not limits:
        return ""
    closed = any(limit.cards.closed for limit in limits)
    for cards in (fleet.devices.all_cards, fleet.devices.cards):
        accepted = {product: all(limit.accepts(card) for limit in limits) for product, card in cards.items()}
        text = write_selector(driver, accepted, closed)
        if len((MARK + text).encode()) <= MOST_EXPRESSION_BYTES:
            break
    return MARK + text if text else ""
