"""Any one value of these objects may be wrong: that gives a verdict or an error with its field, never a crash."""

import pytest

from tests.builders import GPU, GPU_TAINT, engine
from tests.kube.judging import NODES, gpus, job, pytorch_job
from tests.kube.objects import claim, daemonset, limit_range, mounting, quota, runtime_class, term, volume
from tests.queues.objects import cluster_queue, cohort, flavor, group, kai_queue, local_queue, volcano_queue
from webhook.fleet.snapshot import collection_of
from webhook.kube.fields import MalformedField
from webhook.workloads.workload import read_workload

JUNK = (None, "x", -1, True, [None, []])
ONE_CPU = {"cpu": 1}
SCOPES = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["low"]}]}
CLUSTER = [
    quota({f"requests.{GPU}": 1, "limits.cpu": 1}, scopes=["NotTerminating"], scopeSelector=SCOPES),
    limit_range(min=ONE_CPU, max={"cpu": 2}, maxLimitRequestRatio=ONE_CPU),
    runtime_class(overhead=ONE_CPU, nodeSelector={"pool": "a"}, tolerations=[{"key": "a"}]),
    claim("home", "disk"),
    volume("disk", term("pool", "In", "a")),
    daemonset("logs", ONE_CPU, nodeSelector={"pool": "a"}),
    local_queue(),
    cluster_queue("team", group(a={"nominalQuota": 1, "borrowingLimit": 1, "lendingLimit": 1}), cohort="lab"),
    cohort("lab", group(a=1), parent="org"),
    flavor("a", nodeLabels={"pool": "a"}, nodeTaints=[GPU_TAINT], tolerations=[{"key": "a"}]),
    volcano_queue("v", {GPU: 1}),
    kai_queue("k", 1, "k"),
]
POD = gpus(2, runtimeClassName="kata", priorityClassName="low", volumes=mounting("home"), overhead=ONE_CPU)
POD["spec"] |= {"resources": {"limits": {"cpu": 4}}, "nodeSelector": {"pool": "a"}}
LABELS = {"kueue.x-k8s.io/queue-name": "q", "kai.scheduler/queue": "k", "volcano.sh/queue-name": "v"}
WORKLOADS = [job(POD, labels=LABELS), pytorch_job(gpus(), POD, labels=LABELS)]


def spoilt(value):
    yield from JUNK
    if isinstance(value, dict):
        yield from (value | {key: bad} for key in value for bad in spoilt(value[key]))
    elif isinstance(value, list):
        yield from ([bad] for item in value for bad in spoilt(item))


def variants(obj):
    return (obj | {key: bad} for key in obj.keys() - {"apiVersion", "kind"} for bad in spoilt(obj[key]))


def judge(judging, obj):
    return [f.code for verdict in judging.judge_workload(read_workload(obj, "default"), {}) for f in verdict.findings]


@pytest.mark.parametrize("obj", CLUSTER, ids=lambda obj: obj["kind"])
def test_a_spoilt_source_object(obj):
    whole, outcomes = engine([NODES[0], *CLUSTER]), set()
    for variant in variants(collection_of(obj).keep(obj)):
        snapshot = whole.fleet.snapshot.copy()
        try:
            snapshot.apply(variant)
        except MalformedField as error:
            outcomes.add("malformed" if error.path else "no field")
        else:
            outcomes.add("judged" if judge(whole.with_snapshot(snapshot), WORKLOADS[0]) else "passed")
    assert outcomes == {"malformed", "judged"}


@pytest.mark.parametrize("obj", WORKLOADS, ids=lambda obj: obj["kind"])
def test_a_spoilt_workload(obj):
    whole = engine([NODES[0], *CLUSTER])
    assert {"exceeds-quota", "queue-never-admits"} <= {code for bad in variants(obj) for code in judge(whole, bad)}
