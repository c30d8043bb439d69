"""Defines why a workload does not run, and holds the wording that all causes share."""

import re
from typing import Literal, NamedTuple

from webhook.engine.findings import Finding
from webhook.kube.quantity import ONE, format_short
from webhook.running.room import DRA_GPUS, Holder, Holders
from webhook.running.times import age, seconds_between
from webhook.text import counted

State = Literal["stuck", "waiting", "unknown"]
Actor = Literal["author", "platform"]
STATES: tuple[State, ...] = ("stuck", "waiting", "unknown")  # the most pressing first

# How Kubernetes and Kueue say that an object which a pod or its queue names does not exist.
_MISSING = re.compile(
    r'no PriorityClass with name \S+ was found|(?:serviceaccount|RuntimeClass|persistentvolumeclaim) "[^"]+" not found'
    r'|resourceclaimtemplate\S* "[^"]+" not found'
    r"|(?:Local|Cluster)Queue \S+ doesn't exist"
)
_RECENT_SECONDS = 600


class Cause(NamedTuple):
    """One reason for which pods do not run, and who can do something about it."""

    state: State
    code: str
    message: str
    action: Actor | None = None


def stuck_on(finding: Finding) -> Cause:
    """Returns the cause for one of the engine's findings, with its lines run together as sentences."""
    return Cause("stuck", finding.code, finding_text(finding), "author")


def finding_text(finding: Finding) -> str:
    """Returns a finding's lines as sentences. Many headlines leave out their subject, which is the workload."""
    headline, *details = finding.facts
    if re.match(r"(can|may|is|asks|lacks|needs|uses|goes|could|has) ", headline):
        headline = f"it {headline}"
    return " ".join(map(sentence, (headline, *details)))


def unexplained(message: str, action: Actor | None = None) -> Cause:
    return Cause("unknown", "unexplained", message, action)


def missing_object(who: str, message: str) -> Cause | None:
    """Returns the cause if a controller's message says that an object does not exist, or else None."""
    found = _MISSING.search(message)
    if not found:
        return None
    return Cause("stuck", "missing-object", f"It names something that does not exist. {says(who, found[0])}", "author")


def sentence(text: str) -> str:
    """Returns the text with a full stop, and with a capital unless it starts with a name such as nvidia.com/gpu."""
    if text.partition(" ")[0].isalpha():
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "?")) else f"{text}."


def says(who: str, message: str) -> str:
    """Returns a sentence that passes on a controller's own message."""
    return sentence(f"{who} says: {message}")


def amount_of(amount: int, resource: str) -> str:
    return "1 DRA GPU" if (amount, resource) == (ONE, DRA_GPUS) else f"{format_short(amount)} {resource}"


def holders_text(holders: Holders, now: str) -> str:
    """Returns the holders in words, such as "Job a/b (4 for 3d, in CrashLoopBackOff) and 2 other workloads"."""
    named = [f"{holder.owner.title} ({_holding(holder, now)})" for holder in holders.first]
    if holders.others:
        named.append(counted(holders.others, "other workload"))
    return " and ".join(filter(None, (", ".join(named[:-1]), *named[-1:])))


def _holding(holder: Holder, now: str) -> str:
    text = format_short(holder.amount)
    if holder.since:  # seconds are left out, so that the same state of the cluster gives the same message
        is_recent = seconds_between(holder.since, now) < _RECENT_SECONDS
        text += " for under 10 minutes" if is_recent else f" for {age(holder.since, now)}"
    return f"{text}, in {holder.failing}" if holder.failing else text
