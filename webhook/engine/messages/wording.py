"""What the wordings share."""

from typing import NamedTuple

from webhook.fleet.filters.cards import RuledOut
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.kube.fields import FieldPath

CHOICE = (RuledOut, NotSelected, NotSelectedByUs)  # the reasons that the author or the rules chose


class Refusal(NamedTuple):
    lines: tuple[str, ...]
    culprit: FieldPath = ()
    rule: str = ""
