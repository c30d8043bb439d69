"""The bound against exhaustive packing."""

import random
from functools import cache
from itertools import product

import pytest

from webhook.engine.workload.packing import Bound, Nodes, Pods, find_shortfall, most_at_once


def placements(pods, fleet):
    """Every vector of counts that can run at once."""

    @cache
    def on_one(kind):
        nodes = fleet[kind]
        ranges = [range(each.most + 1 if index in nodes.takes else 1) for index, each in enumerate(pods)]
        return [
            counts
            for counts in product(*ranges)
            if all(
                sum(count * each.need.get(resource, 0) for count, each in zip(counts, pods, strict=True)) <= amount
                for resource, amount in nodes.allocatable.items()
            )
        ]

    reached = {(0,) * len(pods)}
    for kind, nodes in enumerate(fleet):
        for _ in range(nodes.number):
            reached = {
                tuple(min(a + b, each.most) for a, b, each in zip(before, more, pods, strict=True))
                for before in reached
                for more in on_one(kind)
            }
    return reached


def random_case(rng):
    pods = []
    for _ in range(rng.randint(1, 3)):
        most = rng.randint(1, 4)
        need = {"gpu": rng.randint(1, 6), **({"cpu": rng.randint(1, 8)} if rng.random() < 0.6 else {})}
        pods.append(Pods(need, rng.choice([0, most, rng.randint(0, most)]), most))
    fleet = [
        Nodes(
            rng.randint(1, 2),
            {"gpu": rng.choice([4, 8, 8]), "cpu": rng.choice([8, 16])},
            frozenset(index for index in range(len(pods)) if rng.random() < 0.85),
        )
        for _ in range(rng.randint(1, 3))
    ]
    return pods, rng.randint(sum(each.least for each in pods), sum(each.most for each in pods)), fleet


def test_a_gang_that_can_be_packed_is_never_refused_and_most_others_are():
    rng, impossible, refused = random.Random(7), 0, 0
    for _ in range(2000):
        pods, gang, fleet = case = random_case(rng)
        possible = placements(pods, fleet)
        runs = any(
            sum(counts) >= gang and all(count >= each.least for count, each in zip(counts, pods, strict=True))
            for counts in possible
        )
        shortfall = find_shortfall(pods, gang, fleet)
        bound = most_at_once(pods, {index: each.most for index, each in enumerate(pods)}, fleet)

        assert not (runs and shortfall), case
        assert bound.pods >= max(map(sum, possible)), case
        assert len(pods) > 1 or runs or shortfall, case
        impossible, refused = impossible + (not runs), refused + bool(shortfall)
    print(f"{refused} of {impossible} impossible gangs refused")
    assert impossible > 400
    assert refused > 0.95 * impossible


@pytest.mark.parametrize(
    ("sizes", "bound"),
    [
        ({5: 3}, Bound(2, "gpu")),
        ({3: 2, 5: 2}, None),
        ({1: 1, 4: 1, 5: 2}, Bound(2, "gpu")),
        ({1: 1, 2: 2, 6: 2}, Bound(4, "gpu")),
    ],
)
def test_on_two_nodes_of_eight_cards(sizes, bound):
    pods = [Pods({"gpu": size, "cpu": 1}, count, count) for size, count in sizes.items()]
    fleet = [Nodes(2, {"gpu": 8, "cpu": 64}, frozenset(range(len(pods))))]
    shortfall = find_shortfall(pods, sum(sizes.values()), fleet)

    assert (shortfall and shortfall.bound) == bound


def test_past_the_limit_on_steps_nothing_is_proved():
    pods = [Pods({"gpu": 8}, 10**6, 10**6)]
    fleet = [Nodes(1, {"gpu": 8}, frozenset({0}))]

    assert find_shortfall(pods, 10**6, fleet * 100)
    assert find_shortfall(pods, 10**6, fleet * 60_000) is None
