"""How many of a workload's GPU pods its quotas and its queue let run at once."""

from typing import NamedTuple

from webhook.engine.checks.workload import kueue, queue_caps, resource_quota
from webhook.engine.checks.workload.judged import JudgedWorkload


class Limit(NamedTuple):
    pods: int
    by: str
    resource: str


def tightest_limit(judged: JudgedWorkload) -> Limit | None:
    """Of those that count every one of its pod sets. Pods of several sizes count as the smallest."""
    found = []
    for cap in (*resource_quota.caps(judged), *kueue.caps(judged), *queue_caps.caps(judged)):
        amounts = [amount for _, amount in cap.amounts if amount > 0]
        if amounts and len(amounts) == len(judged.verdicts):
            found.append(Limit(cap.most // min(amounts), cap.title, cap.resource))
    return min(found, default=None)
