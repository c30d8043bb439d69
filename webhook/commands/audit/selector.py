"""Reads a label selector as kubectl's --selector takes it."""

import re

from webhook.kube.selectors import Requirement, Term
from webhook.text import quote

_KEY, _VALUE = r"([A-Za-z0-9][\w./-]*)", r"[\w.-]*"
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*{_KEY}|{_KEY}(?:\s*(==?|!=)\s*({_VALUE})|\s+(in|notin)\s*\(([\w.,\s-]+)\))?)\s*(?:,(?!\s*$)|$)",
    re.ASCII,
)


def parse_selector(written: str) -> Term:
    """Returns the requirements of a selector such as "pool=old,zone in (a, b)". Raises ValueError for anything else."""
    requirements: list[Requirement] = []
    position = 0
    while position < len(written) or not requirements:
        if not (found := _REQUIREMENT.match(written, position)):
            raise ValueError(f"{quote(written)} is no label selector, such as KEY=VALUE or 'KEY in (A, B)'")
        absent, key, sign, value, word, values = found.groups()
        if sign or word:
            operator = "NotIn" if sign == "!=" or word == "notin" else "In"
            choices = (value,) if sign else tuple(map(str.strip, values.split(",")))
            requirements.append(Requirement(key, operator, choices))
        else:
            requirements.append(Requirement(absent, "DoesNotExist") if absent else Requirement(key, "Exists"))
        position = found.end()
    return tuple(requirements)
