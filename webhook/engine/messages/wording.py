"""What every explanation gives back."""

from typing import NamedTuple

from webhook.kube.fields import FieldPath


class Shortfall(NamedTuple):
    lines: tuple[str, ...]
    culprit: FieldPath = ()
    rule: str = ""
