"""Draws the fleet as one HTML page, which has no script and needs no network. The template escapes every value."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, product
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import jinja2

from webhook.commands.fleet.rows import Allocatable, FleetRows, Kind, NodeRow, amount_in_words
from webhook.commands.fleet.teams import TeamRow, Teams
from webhook.fleet.fleet import Fleet
from webhook.gpus.sharing.mig import is_slice
from webhook.kube.quantity import ONE
from webhook.running.owners import Ref
from webhook.running.pending.diagnosis import Diagnosis
from webhook.running.times import age
from webhook.running.usage import Allocation, held_devices
from webhook.text import counted, printable

_COLOURS = 10  # that the template defines. The teams that hold least share a grey, and keep their own letters
_MOST_CELLS = 16  # past this, a node's units are drawn as one bar
_WIDEST_NAME = 290  # in pixels. A longer one takes two lines


class Team(NamedTuple):
    """A team with its mark: a colour, and letters for readers who cannot tell colours apart."""

    name: str
    letters: str
    colour: str
    rows: list[TeamRow]


class Part(NamedTuple):
    """Some units of a node that are alike."""

    style: str  # the template's classes
    mark: str
    amount: int
    title: str


class Strip(NamedTuple):
    """One resource of one node, as a row of its units."""

    label: str  # what it counts, unless that is plain
    parts: list[Part]
    unit: str = ""

    @property
    def is_bar(self) -> bool:
        return sum(part.amount for part in self.parts) > _MOST_CELLS


class _Held(NamedTuple):
    """Who holds some units of a node."""

    team: str
    owner: Ref
    failing: str


def render_page(
    fleet: Fleet,
    rows: FleetRows,
    teams: Teams,
    team_rows: Sequence[TeamRow],
    allocation: Allocation | None,
    pending: Sequence[Diagnosis] | None,
    now: str,
) -> str:
    """Returns the page. `allocation` and `pending` are None where the pods are not known."""
    marked = _marked(team_rows)
    held = _held_on_nodes(fleet, allocation, teams) if allocation else {}
    strips: dict[Kind, dict[str, list[Strip]]] = {model.kind: defaultdict(list) for model in rows.models}
    for row in sorted(rows.nodes, key=lambda row: _naturally(row.node.name)):
        strips[row.kind][row.node.name] += _strips(row, held, marked)
    drawn = [strip for by_node in strips.values() for own in by_node.values() for strip in own]
    cards = [offer for row in rows.nodes for offer in row.resources if offer.unit == "cards"]
    boxes = [part for strip in drawn if strip.unit == "cards" for part in strip.parts]
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(number="{:,}".format, age=lambda since: age(since, now))
    environment.globals.update(in_words=_in_words)
    return environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).render(
        now=now,
        known=allocation is not None,
        nodes=len({row.node.name for row in rows.nodes}),
        cards=sum(offer.total for offer in cards),
        shared=sum(any(offer.unit != "cards" for offer in row.resources) for row in rows.nodes),
        used=sum(offer.allocated or 0 for offer in cards),
        free=sum((offer.free or 0) - offer.stranded for offer in cards),
        stranded=sum(offer.stranded for offer in cards),
        failing=sum(part.amount for part in boxes if part.style.endswith("failing")),
        down=sum(part.amount for part in boxes if part.style == "down"),
        closed=sum(offer.closed for offer in cards),
        models=rows.models,
        strips=strips,
        name_width=min(8 + 7 * max((len(row.node.name) for row in rows.nodes), default=0), _WIDEST_NAME),
        teams=list(marked.values()),
        team_label=teams.label,
        pending=pending or [],
        stuck=sum(diagnosis.cause.state == "stuck" for diagnosis in pending or ()),
        styles={word for strip in drawn for part in strip.parts for word in part.style.split()},
    )


def _in_words(amount: int, resource: str, unit: str) -> str:
    """Returns an amount with a short name. Only a slice needs its resource, which gives its size."""
    if is_slice(resource) or not unit:
        return f"{amount:,} {resource.rpartition('/')[2]}"
    return counted(amount, unit[:-1]) if unit.endswith("s") else f"{amount:,} {unit}"


def _naturally(name: str) -> str:
    """Returns a key by which gpu-2 sorts before gpu-10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name)


def _marked(rows: Iterable[TeamRow]) -> dict[str, Team]:
    """Returns the teams by name, those with the most whole cards first."""
    by_team: dict[str, list[TeamRow]] = defaultdict(list)
    for row in rows:
        by_team[row.team].append(row)
    ranked = sorted(by_team, key=lambda name: (-sum(r.amount for r in by_team[name] if r.unit == "cards"), name))
    teams, taken = {}, set()
    # These are letters, since a number in a box would read as an amount.
    spare = ("".join(each) for size in count(2) for each in product(ascii_lowercase, repeat=size))
    for rank, name in enumerate(ranked):
        letters = next(each for each in chain(_abbreviations(name), spare) if each not in taken)
        taken.add(letters)
        teams[name] = Team(name, letters, f"t{rank}" if rank < _COLOURS else "rest", by_team[name])
    return teams


def _abbreviations(name: str) -> Iterator[str]:
    """Yields pairs of letters that could stand for a name, the most telling first."""
    if words := re.findall(r"[a-z0-9]+", name.lower().removeprefix("team-")):
        rest = "".join(word[0] for word in words[1:]) + "".join(words)[1:]
        yield from ("".join(pair).capitalize() for pair in product(words[0][0], rest or [""]))


def _held_on_nodes(fleet: Fleet, allocation: Allocation, teams: Teams) -> dict[tuple[str, ...], Counter[_Held]]:
    """Returns who holds how many units, by node and resource. For DRA the key has the driver and the card."""
    found: dict[tuple[str, ...], Counter[_Held]] = defaultdict(Counter)
    devices = held_devices(fleet, allocation)
    for pod, usage in allocation.pods.items():
        held = _Held(teams.of(pod.namespace), allocation.owners.top(pod), usage.failing)
        for name in filter(fleet.policy.resources.get, usage.amounts):
            found[usage.node, name, ""][held] += usage.amounts[name] // ONE
        for device in devices.by_pod.get(pod, ()) if devices else ():
            found[usage.node, device.driver, fleet.devices.cards[device].title][held] += 1
    return found


def _strips(row: NodeRow, held: dict[tuple[str, ...], Counter[_Held]], teams: dict[str, Team]) -> Iterator[Strip]:
    """Yields a strip for each resource that the node offers."""
    name = row.node.name
    if not row.resources:
        yield Strip("", [Part("down", "?", row.cards or 1, row.problem)])
    for offer in row.resources:
        parts = list(_parts(offer, held.get((name, offer.resource, row.device), Counter()), teams))
        missing = (row.cards or 1) - sum(part.amount for part in parts)
        if row.problem and offer.unit == "cards" and len(row.resources) == 1 and missing > 0:
            parts.append(Part("down", "?", missing, row.problem))
        label = (
            _in_words(offer.total, offer.resource, offer.unit)
            if len(row.resources) > 1 or offer.unit != "cards"
            else ""
        )
        yield Strip(label, parts, offer.unit)


def _parts(offer: Allocatable, holders: Counter[_Held], teams: dict[str, Team]) -> Iterator[Part]:
    """Yields the units that each workload holds, and then those that nobody does."""
    if offer.allocated is None or offer.free is None:
        yield Part("unknown", "", offer.total, "who holds it is not known")
        return
    left = offer.allocated
    for (name, owner, failing), amount in sorted(holders.items()):
        if amount := min(amount, left):  # pods that share a claim each count its devices
            team, left = teams[name], left - amount
            title = f"{owner.title}: {amount_in_words(amount, offer.resource, offer.unit)} {failing}".rstrip()
            yield Part(f"{team.colour} failing" if failing else team.colour, team.letters, amount, title)
    others = (
        Part("rest", "", left, "held by a claim that no pod uses"),
        Part("free", "", offer.free - offer.stranded, "free"),
        Part("stranded", "!", offer.stranded, f"stranded: too little {offer.lacks} is left beside it"),
        Part("closed", "\N{MULTIPLICATION SIGN}", offer.closed, "idle on a node that is cordoned or not ready"),
    )
    yield from (part for part in others if part.amount)
