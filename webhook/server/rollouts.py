"""Tells whether replicas of an earlier release may still answer beside this one.

They refuse a pod that has the annotation gpu-policy/warnings, which they take for a misspelling. So it is not written
while they may be asked to validate the pod. We may not read our own pods, and go by the webhook configurations.
"""

from collections.abc import Sequence

from webhook.install.webhooks import DIGEST, KNOWS_WARNINGS
from webhook.kube.fields import Json, dig, list_at
from webhook.running.times import seconds_between, time_at

_APPLY_SECONDS = 2  # the times that one request writes may differ by this much
_PULL_SECONDS = 3600  # a replica that starts this soon after an apply is taken to be part of its rollout
_ROLLOUT_SECONDS = 300  # from its start, until the last old replica is taken to have gone


def may_have_older_replicas(configurations: Sequence[Json], started: str, now: str) -> bool:
    """Returns whether an upgrade or a rollback may be under way. `started` is when this replica started."""
    is_new = seconds_between(started, now) < _ROLLOUT_SECONDS
    return any(
        _is_of_an_earlier_release(each) or (is_new and _was_applied_again(each, started)) for each in configurations
    )


def _is_of_an_earlier_release(configuration: Json) -> bool:
    """Returns whether an earlier release wrote it. A rollback applies it before it starts that release's replicas."""
    annotations = dig(configuration, "metadata", "annotations") or {}
    return DIGEST in annotations and KNOWS_WARNINGS not in annotations


def _was_applied_again(configuration: Json, started: str) -> bool:
    """Returns whether someone changed it shortly before this replica started, as an upgrade does."""
    created = time_at(configuration, "metadata", "creationTimestamp")
    for entry in list_at(configuration, "metadata", "managedFields"):
        if dig(entry, "fieldsV1", "f:metadata", "f:annotations", f"f:{KNOWS_WARNINGS}") is not None:
            applied = time_at(entry, "time")
            if seconds_between(created, applied) > _APPLY_SECONDS and applied <= started:
                return seconds_between(applied, started) < _PULL_SECONDS
    return False
