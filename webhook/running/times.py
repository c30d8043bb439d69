"""Reads the times in Kubernetes' objects, and words how long ago they were. The present is always handed in."""

import calendar
import re
from typing import Any

from webhook.kube.fields import text_at

_TIME = re.compile(r"([1-9]\d{3})-(0[1-9]|1[0-2])-(\d\d)T(\d\d):(\d\d):(\d\d)", re.ASCII)


def time_at(value: Any, *keys: str) -> str:
    """Returns the time under the keys in whole seconds, so that two compare as text, or "" if there is none."""
    found = _TIME.match(text_at(value, *keys))
    return f"{found[0]}Z" if found else ""


def seconds_between(earlier: str, later: str) -> int:
    """Returns the seconds from one result of `time_at` to another. It is 0 if one is empty, or the first is later."""
    start, end = _TIME.match(earlier), _TIME.match(later)
    if not (start and end):
        return 0
    return max(calendar.timegm(tuple(map(int, end.groups()))) - calendar.timegm(tuple(map(int, start.groups()))), 0)


def age(since: str, now: str) -> str:
    """Returns how long ago a time was, such as "45s", "3h" or "12d", or "" for an empty time."""
    if not since:
        return ""
    seconds = seconds_between(since, now)
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"
