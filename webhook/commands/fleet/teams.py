"""Sums what workloads hold by team. A team is a namespace, or the namespaces that share the value of a label."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from webhook.commands.fleet.rows import Holding
from webhook.kube.fields import Json


class Teams(NamedTuple):
    """Says which team a namespace belongs to."""

    namespaces: Mapping[str, Mapping[str, str]]  # their labels
    label: str = ""

    def of(self, namespace: str) -> str:
        """Returns the namespace's value of the label. One that lacks it is a team by itself."""
        return self.namespaces.get(namespace, {}).get(self.label) or namespace


class TeamRow(NamedTuple):
    """Says how much of one model a team holds."""

    team: str
    model: str
    unit: str
    amount: int
    namespaces: list[str]

    def to_json(self) -> Json:
        held = {"model": self.model or None, "unit": self.unit or None, "amount": self.amount}
        return {"namespace": self.team, **held, "namespaces": self.namespaces}


def team_rows(holdings: Iterable[Holding], teams: Teams) -> list[TeamRow]:
    """Returns a row for each team, model and unit, in that order."""
    alike: dict[tuple[str, str, str], list[Holding]] = defaultdict(list)
    for holding in holdings:
        alike[teams.of(holding.owner.namespace), holding.model, holding.unit].append(holding)
    return [
        TeamRow(*key, sum(each.amount for each in held), sorted({each.owner.namespace for each in held}))
        for key, held in sorted(alike.items())
    ]
