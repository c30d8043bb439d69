"""No value of the wrong type, anywhere in a known kind, stops it from being judged."""

import copy
import random

from tests.builders import engine
from tests.workloads import test_counts, test_whole
from tests.workloads.objects import template
from tests.workloads.test_composed import (
    CARD,
    PATCH,
    RESOURCES,
    TRAIN,
    A,
    dag,
    inference,
    override,
    spark,
    steps,
    train_job,
    workflow,
)
from webhook.workloads.workload import read_workload

OBJECTS = [
    *(case[0] for case in test_counts.CASES.values()),
    workflow(dag({"template": "inner", "depends": "a"}), steps("inner", **A), TRAIN | {"sidecars": [{"name": "s"}]}),
    workflow(steps(), {"name": "train", "containerSet": template()["spec"]}, podMetadata={"labels": {"a": "b"}}),
    spark(driver=CARD, executor={"template": template(), "tolerations": [{"key": "a"}], "instances": 3, **CARD, **A}),
    inference(model={"resources": RESOURCES}, containers=[{"name": "c"}], minReplicas=2, **A),
    train_job(runtimeRef={"name": "llama"}, podSpecOverrides=[override(**A)]),
    train_job(runtimePatches=[{"trainingRuntimeSpec": PATCH}]),
]
WRONG = [None, "", "text", 0, -1, 2**70, 1.5, True, [], [None], [[1]], [{}], {}, {"a": None}, [template()]]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def test_every_template_gets_a_verdict():
    judge, rng = engine([*test_whole.SIXTEEN, test_whole.runtime(gpus=8, torch={})]), random.Random(3)
    for obj in OBJECTS:
        for _ in range(150):
            broken = copy.deepcopy(obj)
            holder, key = rng.choice(list(places(broken)))
            holder[key] = rng.choice(WRONG)
            workload = read_workload(broken, "default")

            assert len(judge.judge_workload(workload, {})) >= len(workload.templates), broken
