import random

import pytest

from tests.builders import engine, node
from tests.engine.judging import verdict_of
from tests.karpenter.launches import launched, random_pod, random_pool, selects


@pytest.mark.parametrize("seed", range(4))
def test_a_pool_refuses_no_pod_that_one_of_its_nodes_takes(seed):
    rng, taken = random.Random(seed), 0
    for _ in range(25):
        pool = random_pool(rng)
        nodes, judge = list(launched(rng, pool)), engine([node("system"), pool])
        assert not judge.fleet.open_ended  # or nothing would ever be refused
        for target in nodes:
            if selects(pod := random_pod(rng, target, nodes), target):
                taken += 1
                assert verdict_of(judge, pod).allowed, (pool, target, pod)
    assert taken > 200
