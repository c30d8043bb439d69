"""Reads the counts of a workload whose pods only work together."""

from collections.abc import Iterator

from webhook.engine.capacity import find_no_room
from webhook.engine.checks.workload.judged import JudgedWorkload
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict


def check_gang(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    workload = judged.workload
    if workload.gang < 2 or not (members := judged.members()):
        return
    least = [member.pod_set.least for member in members]
    # The other pods are taken to fit, so they make up as much of the gang as they can.
    others = sum(pod_set.at_once for pod_set in workload.pod_sets) - sum(m.pod_set.at_once for m in members)
    if no_room := find_no_room(judged.fleet, members, least, max(sum(least), workload.gang - others)):
        part = "" if no_room.needed == workload.gang else f"{no_room.needed:,} of its "
        needs = f"{part}{workload.gang:,} pods must run together"
        can = "may" if no_room.limited else "can"
        lines = (
            f"{can} never start: {needs}, and the cluster holds at most {no_room.held:,}",
            *no_room.describe(judged.fleet),
            "Ask for fewer or smaller pods, or let them use more nodes.",
        )
        # The field and the verdict do not depend on the counts, so that scaling down brings no new error.
        first = next(verdict for verdict in judged.verdicts if verdict.pod)
        culprit = max(no_room.members, key=lambda member: member.pod_set.at_once).pod_set.template.path
        yield first, Finding("gang-never-fits", ("spec",), lines, mild=bool(no_room.limited), culprit=culprit)
