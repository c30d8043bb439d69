"""Compares the declared pools with the groups in cluster-autoscaler's status."""

from collections.abc import Iterator

from webhook.fleet.empty_groups import pool_name, undescribed_groups
from webhook.lint.problem import Problem, Subject
from webhook.text import listed

_MOST_NAMED = 20


def check_empty_groups(subject: Subject) -> Iterator[Problem]:
    """Yields a problem if cluster-autoscaler has empty groups that no pool describes.

    It is a warning only under poolsComplete, where a pod that needs such a group is refused.
    """
    source = subject.policy.source
    if groups := undescribed_groups(subject.fleet, ((pool.name, pool.labels) for pool in source.pools)):
        fate = "is refused, since poolsComplete is set" if source.pools_complete else "is admitted with fit-unknown"
        lines = (
            f"no pool describes cluster-autoscaler's empty groups: {listed(map(pool_name, groups), _MOST_NAMED)}",
            f"A GPU pod that needs one of them {fate}.",
            "Declare each under pools, by that name. For a group without GPUs, the name alone will do.",
        )
        yield Problem("undescribed-group", ("pools",), lines, "warning" if source.pools_complete else "info")
