"""Gangs against the largest size of a node group."""

import pytest

from tests.builders import GPU, engine, node, pod, policy
from tests.engine.judging import said, template_of, workload
from tests.node_groups.objects import machine_deployment
from webhook.files.document import InputError
from webhook.workloads.workload import read_workload

OF_POOL = {"eks.amazonaws.com/nodegroup": "burst"}
BURST = {"name": "burst", "maxNodes": 2, "labels": OF_POOL, "allocatable": {GPU: 8}}
REFUSED = ["error gang-never-fits"]


def members(count, labels=OF_POOL):
    return [node(f"n{number}", gpus=8, labels=labels) for number in range(count)]


def judge_gang(pods, cards, objects=(), pools=(BURST,), complete=True):
    task = {"name": "w", "replicas": pods, "template": template_of(pod(limits={GPU: cards}))}
    gang = workload("Job", "batch.volcano.sh/v1alpha1", {"schedulerName": "volcano", "tasks": [task]})
    judge = engine([node("system"), *objects], autoscaler="present", poolsComplete=complete, pools=list(pools))
    (verdict,) = judge.judge_workload(read_workload(gang, "default"), {})
    return verdict


CASES = {
    "as many as it holds": ((16, 1), []),
    "one more": ((17, 1), REFUSED),
    "cards that add up, but on no node": ((3, 5), REFUSED),
    "its own live node is one of them": ((3, 8, members(1)), REFUSED),
    "another live node is more room": ((3, 8, members(1, {})), []),
    "more live nodes than it should have": ((3, 8, members(3)), []),
    "a label that two pools share": ((5, 8, members(1), [BURST, BURST | {"name": "other"}]), []),
    "a pool with no size": ((9, 8, [], [BURST, {"name": "other", "allocatable": {GPU: 8}}]), []),
    "other nodes may come": ((9, 8, [], [BURST], False), []),
    "a pool of no nodes": ((2, 8, [], [BURST | {"maxNodes": 0}]), ["error never-fits"]),
    "a group's annotation only warns": ((3, 2, [machine_deployment()], []), ["warning gang-never-fits"]),
}


@pytest.mark.parametrize(("arguments", "expected"), CASES.values(), ids=CASES)
def test_a_gang(arguments, expected):
    assert said(judge_gang(*arguments)) == expected


def test_the_refusal_names_the_pool():
    assert "The policy gives pool burst at most 2 nodes." in judge_gang(3, 8).findings[0].lines


def test_a_size_is_not_negative():
    with pytest.raises(InputError, match="maxNodes"):
        policy(pools=[BURST | {"maxNodes": -1}])
