"""The verdict on a ResourceClaim that is being created."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.dra.budget import Budget
from webhook.dra.claims import MOST_EXPRESSION_BYTES, MOST_SELECTORS, Claim
from webhook.dra.restriction import MARK, add_selectors, write_selector
from webhook.engine.annotations import AnnotationReader
from webhook.engine.claims.card_limits import Limit, carried, forbidden_devices, forbidden_names, rule_limits
from webhook.engine.claims.placement import read_annotations
from webhook.engine.claims.pod_claims import NamedClaim, with_gpu_ways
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
    rules: list[str]  # that the patch comes from
    lacks_namespace: bool = False


def judge_claim(
    claim: Claim, namespace: str, namespace_labels: Mapping[str, str] | None, fleet: Fleet, reader: AnnotationReader
) -> ClaimVerdict:
    """Returns the selectors to add to a new claim, and its findings before any mode applies."""
    policy, budget = fleet.policy, Budget()
    named = with_gpu_ways(NamedClaim("the claim", _REQUESTS, claim), fleet, budget)
    if not named.gpu_ways:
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
    limits = carried(named, annotations, rules, restrict, fleet, budget)
    selectors = {
        driver: _selector(driver, limits, fleet) for driver in frozenset[str]().union(*named.gpu_ways.values())
    }
    patch: list[Json] = []
    for way, drivers in named.gpu_ways.items():
        added = [text for driver in sorted(drivers) if (text := selectors[driver]) and text not in way.selectors]
        if len(way.selectors) + len(added) > MOST_SELECTORS:
            lines = (
                f"has no room for the selector that keeps it to its cards; a request takes {MOST_SELECTORS}",
                "Join two with &&.",
            )
            findings.append(Finding("too-complex", ("spec", *way.path, "selectors"), lines))
        else:
            patch += add_selectors(way, added)
    sources = list(dict.fromkeys(limit.rule for limit in limits if limit.rule and patch))
    return ClaimVerdict(findings, patch, sources, bool(matched.undecided))


def _over_cap(named: NamedClaim, rules: Sequence[Rule]) -> list[Finding]:
    """A pod that was admitted before its claim existed is caught here."""
    if not (smallest := most_gpus(rules)) or named.least_gpus <= smallest[0]:
        return []
    cap, rule = smallest
    headline = f"asks for {counted(named.least_gpus, 'GPU')}, but rule {quote(rule)} allows at most {cap} for one pod"
    return [Finding("too-many-gpus", _REQUESTS, (headline,), rule)]


def _selector(driver: str, limits: Sequence[Limit], fleet: Fleet) -> str:
    """Empty if it would change nothing. The catalogue's names are left out if they make it too long."""
    closed, text = any(limit.cards.closed for limit in limits), ""
    for cards in (fleet.devices.foreseen, fleet.devices.cards) if limits else ():
        accepted = {product: all(limit.accepts(card) for limit in limits) for product, card in cards.items()}
        text = write_selector(driver, accepted, closed)
        if len((MARK + text).encode()) <= MOST_EXPRESSION_BYTES:
            break
    return text and MARK + text
