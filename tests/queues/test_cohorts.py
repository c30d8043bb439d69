"""The ceilings follow potentialAvailable in Kueue's pkg/cache/scheduler/resource_node.go."""

import pytest

from tests.builders import GPU
from tests.queues.objects import cluster_queue, cohort, group
from webhook.queues.cohorts import Cohorts, read_cohort_member


def cards(nominal, borrow=None, lend=None):
    return group(any={"nominalQuota": nominal, "borrowingLimit": borrow, "lendingLimit": lend})


def ceiling(*objects):
    queues, cohorts = (
        {obj["metadata"]["name"]: read_cohort_member(obj) for obj in objects if obj["kind"] == kind}
        for kind in ("ClusterQueue", "Cohort")
    )
    ceilings = Cohorts(queues, cohorts).ceilings(queues["team"])
    return ceilings and ceilings["any", GPU] / 1000


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
@pytest.mark.parametrize(
    ("own", "sibling", "expected"),
    [
        (cards(8), cards(8), 16),
        (cards(8, borrow=2), cards(8), 10),
        (cards(8, borrow=0), cards(8), 8),
        (cards(8, borrow=8), cards(8, lend=4), 12),
        (cards(8, lend=0), cards(8), 16),
        (cards(8), cards(8, lend=0), 8),
        (cards(0), cards(8, lend=20), 8),
        (cards(8), group(other=8), 8),
    ],
)
def test_a_queue_borrows_what_its_sibling_lends(own, sibling, expected, version):
    queues = (
        cluster_queue(name, quota, cohort="lab", version=version) for name, quota in (("team", own), ("b", sibling))
    )
    assert ceiling(*queues, cluster_queue("outsider", cards(100))) == expected


def test_a_queue_with_no_cohort_has_its_own_quota():
    assert ceiling(cluster_queue("team", cards(8)), cluster_queue("other", cards(8))) == 8


@pytest.mark.parametrize(
    ("lab", "far", "expected"),
    [
        ((), (), 1 + 16 + 32),
        ((cards(2),), (cards(4),), 1 + 2 + 4 + 16 + 32),
        ((cards(2, borrow=5),), (), 1 + 2 + 5),
        ((cards(2, lend=0),), (cards(0, lend=3),), 1 + 2 + 3 + 16),
    ],
)
def test_limits_hold_at_every_level_of_a_tree(lab, far, expected):
    tree = cohort("org", cards(16)), cohort("lab", *lab, parent="org"), cohort("far", *far, parent="org")
    queues = cluster_queue("team", cards(1), cohort="lab"), cluster_queue("cousin", cards(32), cohort="far")
    assert ceiling(*tree, *queues) == expected


def test_a_parent_needs_no_object():
    siblings = cohort("lab", parent="org"), cohort("far", cards(4), parent="org")
    assert ceiling(*siblings, cluster_queue("team", cards(1), cohort="lab")) == 5


@pytest.mark.parametrize("start", ["a", "below"])
def test_a_cycle_gives_no_ceiling(start):
    cycle = cohort("a", parent="b"), cohort("b", parent="a"), cohort("below", parent="a")
    assert ceiling(*cycle, cluster_queue("team", cards(1), cohort=start)) is None


def test_a_chain_deeper_than_the_stack_is_followed():
    chain = [cohort(f"c{level}", cards(1), parent=f"c{level + 1}") for level in range(2000)]
    assert ceiling(*chain, cluster_queue("team", cards(1), cohort="c0")) == 2001
