import json

import pytest

from tests.builders import GPU, cli, write
from tests.kube.judging import NODES, gpus, job
from tests.kube.objects import quota
from tests.queues.objects import cluster_queue, group, kai_queue, local_queue

JOB = job(
    gpus(2, schedulerName="kai-scheduler"),
    pods=4,
    labels={"kueue.x-k8s.io/queue-name": "q", "kai.scheduler/queue": "k"},
)
CARDS = f"requests.{GPU}"


def explain(tmp_path, cluster, *flags):
    fleet = write(tmp_path / "nodes.yaml", *NODES, *cluster)
    return cli("explain", write(tmp_path / "job.yaml", JOB), "--nodes", fleet, *flags).stdout


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        ([], None),
        ([quota({CARDS: 7, "pods": 9, "cpu": 1})], [3, "ResourceQuota team", CARDS]),
        ([quota({CARDS: 2}, scopes=["Terminating"])], None),
        ([quota({CARDS: 64}), local_queue(), cluster_queue("team", group(a=8, b=4))], [6, "ClusterQueue team", GPU]),
        ([kai_queue("k", 16, "lab"), kai_queue("lab", 10)], [5, "the limit of Queue lab", GPU]),
    ],
)
def test_explain_gives_the_tightest_quota_or_queue(tmp_path, cluster, expected):
    (whole,) = json.loads(explain(tmp_path, cluster, "--output", "json"))["workloads"]
    assert whole["limit"] == (expected and dict(zip(("pods", "by", "resource"), expected, strict=True)))


def test_explain_words_it(tmp_path):
    said = explain(tmp_path, [quota({CARDS: 7})])
    assert f"  At most 3 are admitted at once, by ResourceQuota team: {CARDS} runs out first." in said
