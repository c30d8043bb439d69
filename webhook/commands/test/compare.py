"""Sets what a case expects beside what the engine did with one pod spec."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import jsonpatch

from webhook.cli.results import Result
from webhook.commands.test.schema import Expectation
from webhook.fleet.node_set import NO_NODES
from webhook.gpus.base import Card
from webhook.gpus.catalogue import Catalogue
from webhook.kube.fields import FieldPath, as_text, dotted

UNLABELLED = "unlabelled"


class Difference(NamedTuple):
    key: str
    expected: Any
    actual: Any  # None: there is no such thing


def differences(expect: Expectation, result: Result) -> Iterator[Difference]:
    """Yields each expectation that the result does not meet."""
    engine = result.engine
    verdict, fleet = result.verdict, engine.fleet
    outcome = "admitted" if verdict.allowed else "denied"
    if expect.verdict and expect.verdict != outcome:
        yield Difference("verdict", expect.verdict, outcome)
    codes = {finding.code for finding in verdict.findings}
    if expect.codes is not None and set(expect.codes) != codes:
        yield Difference("codes", sorted(expect.codes), sorted(codes))

    # A pod that is not placed may run anywhere, which must not pass for an expected [].
    placed = verdict.context is not None
    reach = verdict.fit.nodes if verdict.allowed and verdict.fit and verdict.fit.verdict == "fits" else NO_NODES
    cards = {group.card for group in fleet.card_groups if group.nodes & reach}
    if expect.models is not None and not (placed and _same_models(expect.models, cards, engine.policy.catalogue)):
        models = sorted({card.name or UNLABELLED for card in cards})
        yield Difference("models", sorted(expect.models), models if placed else None)
    nodes = {candidate.node.name for candidate in fleet.candidates_in(reach)}
    if expect.nodes is not None and not (placed and set(expect.nodes) == nodes):
        yield Difference("nodes", sorted(expect.nodes), sorted(nodes) if placed else None)

    if expect.pod and not verdict.allowed:
        yield Difference("pod", expect.pod, None)
    elif expect.pod:
        # YAML aliases share one value between places, and a patch to one place must not show in the others.
        pod = json.loads(json.dumps(result.template.as_pod()))
        yield from _mismatches(expect.pod, jsonpatch.apply_patch(pod, verdict.patch), ("pod",))


def _same_models(names: list[str], cards: set[Card], catalogue: Catalogue) -> bool:
    """Returns whether every card has one of the names, and every name has one of the cards.

    So a100 stands for either size or for both.
    """

    def means(name: str, card: Card) -> bool:
        return any(reading <= catalogue.read(name) for reading in card.readings) if card.name else name == UNLABELLED

    pairs = [(name, card) for name in names for card in cards if means(name, card)]
    return {name for name, _ in pairs} == set(names) and {card for _, card in pairs} == cards


def _mismatches(expected: Any, actual: Any, path: FieldPath) -> Iterator[Difference]:
    """Yields each place where the pod lacks what is expected.

    It may hold more, except where null, [] or {} is expected.
    """
    if isinstance(expected, dict) and expected and isinstance(actual, dict | None):
        for key, value in expected.items():
            yield from _mismatches(value, (actual or {}).get(key), (*path, key))
        return
    if expected in (None, [], {}):
        same = actual in (None, [], {})
    elif isinstance(expected, list) and isinstance(actual, list):
        same = all(any(not any(_mismatches(wanted, item, path)) for item in actual) for wanted in expected)
    elif isinstance(expected, dict | list) or isinstance(actual, dict | list | None):
        same = False
    else:
        same = as_text(expected, path) == as_text(actual, path)
    if not same:
        yield Difference(dotted(path), expected, actual)
