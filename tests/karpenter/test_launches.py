import random

import pytest

from tests.builders import engine, node, pod
from tests.engine.judging import patched, verdict_of, wants
from tests.karpenter.launches import launched, random_pod, random_pool, selects
from webhook.gpus.instance_types import instance_type_of


@pytest.mark.parametrize("seed", range(4))
def test_a_pool_refuses_no_pod_that_one_of_its_nodes_takes(seed):
    rng, taken = random.Random(seed), 0
    for _ in range(25):
        pool = random_pool(rng)
        nodes, judge = list(launched(rng, pool)), engine([node("system"), pool])
        assert not judge.fleet.unknown.node  # or nothing would ever be refused
        for target in nodes:
            if selects(asked := random_pod(rng, target, nodes), target):
                taken += 1
                assert verdict_of(judge, asked).allowed, (pool, target, asked)
    assert taken > 200


@pytest.mark.parametrize("seed", range(2))
def test_a_patch_leads_to_the_nodes_with_the_model_or_keeps_off_them(seed):
    rng, tried = random.Random(seed), 0
    for _ in range(15):
        pool = random_pool(rng)
        judge = engine([node("system"), pool])
        nodes = [
            (each, known) for each in launched(rng, pool) if (known := instance_type_of(each["metadata"]["labels"]))
        ]
        for _, chosen in rng.sample(nodes, min(3, len(nodes))):
            meant = judge.policy.catalogue.read(chosen.model)
            rivals = [(each, known) for each, known in nodes if known.resource == chosen.resource and known.model]
            for annotation in ("models", "exclude_models") if chosen.model else ():
                asked = pod(limits={chosen.resource: 1}, annotations=wants(**{annotation: chosen.model}))
                asked["spec"] |= {"tolerations": [{"operator": "Exists"}], "nodeSelector": {}}
                verdict = verdict_of(judge, asked)
                right = {
                    k.name
                    for _, k in rivals
                    if (judge.policy.catalogue.read(k.model) <= meant) == (annotation == "models")
                }
                assert verdict.allowed or not right, (pool, asked)
                if verdict.allowed:
                    tried, placed = tried + 1, patched(asked, verdict)
                    assert {k.name for each, k in rivals if selects(placed, each)} == right, (pool, placed)
                    assert not verdict_of(judge, placed, final=True).patch
    assert tried > 30
