"""What one namespace writes is kept within limits, and changes no verdict in another."""

import copy
import cProfile
import gc
import pstats
import random
import tracemalloc

import orjson
import pytest

from dev.dra_objects import CLASSES, ask, card, claim, claiming, resource_slice, template
from dev.large_objects import BAD_SELECTORS
from dev.large_watched import WATCHED_SHAPES, daemonset_resources, daemonset_terms, placed, runtime_resources
from tests.builders import GPU, GPU_TAINT, engine, node, policy, snapshot
from tests.engine.judging import H100, T4, said, verdict_of
from tests.kube import objects
from tests.kube.judging import gpus, job
from tests.queues.objects import cluster_queue, flavor, group, local_queue
from tests.workloads.test_any_object import WRONG, places
from tests.workloads.test_composed import train_job
from webhook.engine.engine import Engine
from webhook.fleet.snapshot import collection_of
from webhook.sources import SOURCES
from webhook.sources.daemonsets import DAEMONSETS
from webhook.sources.intake import Intake
from webhook.sources.queues import LOCAL_QUEUES
from webhook.sources.quotas import QUOTAS
from webhook.sources.source import key_of
from webhook.workloads.workload import read_workload

COLLECTIONS = [collection for source in SOURCES for collection in source.collections]
NODES = [
    node("t4", T4, 4, taints=[GPU_TAINT], labels={"zone": "a"}),
    node("h100", H100, 8, taints=[GPU_TAINT], labels={"zone": "b", "lab": "nlp"}),
    node("dra", T4, taints=[GPU_TAINT]),
]
CLUSTER = [
    *CLASSES,
    resource_slice("dra", card("t4"), card("t4")),
    flavor("any"),
    cluster_queue("team", group(any=2)),
    objects.volume("far", objects.term("zone", "In", "c")),
]
OWN = [
    placed(obj, "default")
    for obj in (
        objects.quota({f"requests.{GPU}": 3}),
        objects.limit_range(max={"cpu": 40}, default={"cpu": 1}),
        objects.claim("home", "far"),
        local_queue(),
        template("one"),
        template("three", ask(count=3)),
        claim("own"),
        runtime_resources(0),
    )
]
QUEUED = "kueue.x-k8s.io/queue-name"
SUBJECTS = [
    gpus(),
    gpus(16),
    gpus(limits={"cpu": 32}),
    gpus(volumes=objects.mounting("home")),
    job(gpus(4)),
    job(gpus(limits={"cpu": 41})),
    job(gpus(3), labels={QUEUED: "q"}),
    job(gpus(), labels={QUEUED: "absent"}),
    *(claiming("p", held) for held in (template("one"), template("three"), claim("own"), template("absent"))),
    train_job(runtimeRef={"name": "large", "kind": "TrainingRuntime"}),
]
LAB = {"name": "lab", "nodes": {"matchLabels": {"lab": "nlp"}}, "owners": {"namespaces": ["nlp"]}}


def taken_in(everything):
    """Returns the snapshot that a cluster with these objects gives."""
    found = snapshot(*NODES)
    for collection in COLLECTIONS:
        intake = Intake(collection, lambda problem: None)
        values = {key_of(obj): intake.take(obj) for obj in everything if collection.holds(obj)}
        found.set_objects(collection, {key: value for key, value in values.items() if value is not None})
        if intake.problems:
            found.unread_namespaces[collection] = intake.unread_namespaces
    return found


def verdicts(everything):
    judge = Engine(policy(reservations=[LAB]), taken_in(everything)).prepare()
    return [
        ([finding for finding in verdict.findings if finding.code != "daemonset-overhead"], verdict.patch)
        for subject in SUBJECTS
        for verdict in judge.judge_workload(read_workload(subject, "default"), {})
    ]


def arbitrary(dice):
    """Yields objects of every kind that a tenant writes: large ones, and damaged copies of the other namespace's."""
    bad = [template("one", ask(dice.choice([*BAD_SELECTORS.values()]))), objects.daemonset("all", {"cpu": 31})]
    for obj in (*OWN, *bad, *(make(dice.choice([1, 300, 3000])) for make in WATCHED_SHAPES.values())):
        obj = copy.deepcopy(obj)
        spots = [*places({key: obj[key] for key in ("spec", "status") if key in obj})][:200]
        for holder, key in dice.sample(spots, min(len(spots), dice.randrange(3))):
            holder[key] = copy.deepcopy(dice.choice([wrong for wrong in WRONG if wrong != 2**70]))
        # Names that come just before and after the other's, or contain it.
        yield placed(obj, dice.choice(["defaul", "default-2", "a", "z"]), dice.choice(["", "default", "q", "absent"]))


def test_the_arbitrary_objects_are_of_every_kind_that_a_tenant_writes():
    kinds = {collection_of(obj) for obj in arbitrary(random.Random(0))}

    assert kinds == {collection for collection in COLLECTIONS if collection.namespaced}


@pytest.mark.parametrize("seed", range(25))
def test_no_object_of_one_namespace_changes_a_verdict_in_another(seed):
    alone = verdicts([*CLUSTER, *OWN])
    codes = {finding.code for findings, _ in alone for finding in findings}
    assert codes >= {"never-fits", "exceeds-quota", "queue-never-admits", "missing-object"}

    assert verdicts([*arbitrary(random.Random(seed)), *CLUSTER, *OWN]) == alone


@pytest.mark.parametrize("shape", ["daemonset_terms", "daemonset_resources", "limit_range_defaults", "quota_names"])
def test_what_is_kept_of_a_namespace_stays_near_its_limit(shape):
    text = orjson.dumps(placed(WATCHED_SHAPES[shape](400), "full"))
    intake = Intake(collection_of(orjson.loads(text)), lambda problem: None)

    tracemalloc.start()
    kept = [intake.take(placed(orjson.loads(text), "full", f"n{number}")) for number in range(80)]
    gc.collect()
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()

    assert (kept[0] is None, kept[-1] is None, intake.unread_namespaces) == (False, True, {"full"})
    assert used < 6 * 2**20
    assert intake.take(placed(orjson.loads(text), "other")) is not None


def test_a_deleted_or_smaller_object_gives_its_room_back():
    intake = Intake(DAEMONSETS, lambda problem: None)
    kept = [intake.take(placed(daemonset_terms(400), "ns", f"n{number}")) is not None for number in range(20)]
    assert 2 < sum(kept) < 20

    intake.forget("ns/n0")
    intake.take(placed(daemonset_terms(1), "ns", "n1"))

    assert [intake.take(placed(daemonset_terms(400), "ns", name)) is not None for name in "abc"] == [True, True, False]


def test_an_object_that_cannot_be_read_is_named_once_and_forgotten_when_it_is_mended():
    told = []
    intake, broken = Intake(LOCAL_QUEUES, told.append), local_queue(to=["a list"])

    assert (intake.take(broken), intake.take(broken), intake.unread_namespaces) == (None, None, {"default"})
    assert told == ["LocalQueue default/q cannot be read (spec.clusterQueue must be text, but is a list)"]
    assert (intake.take(local_queue()).cluster_queue, intake.unread_namespaces) == ("team", set())


def test_a_namespace_with_an_unread_object_is_not_judged_by_half_of_that_kind():
    found = taken_in(
        [*CLUSTER, *OWN, local_queue("odd", to=[]), placed(WATCHED_SHAPES["quota_names"](9000), "default")]
    )
    judge = Engine(policy(), snapshot(found.copy().to_json() | {"nodes": NODES}))
    assert judge.fleet.snapshot.unread_namespaces == {LOCAL_QUEUES: {"default"}, QUOTAS: {"default"}}

    for subject in (job(gpus(4)), job(gpus(), labels={QUEUED: "odd"})):
        (verdict,) = Engine(policy(), found).judge_workload(read_workload(subject, "default"), {})
        assert said(verdict) == []


@pytest.mark.parametrize(
    ("namespace", "exempt", "expected"),
    [
        ("team", [], "error never-fits"),
        ("default", [], "error never-fits"),
        ("kube-system", [], "warning fit-unknown"),
        ("openshift-machine-api", [], "warning fit-unknown"),
        ("cluster-autoscaler", [], "warning fit-unknown"),
        ("platform", ["platform"], "warning fit-unknown"),
    ],
)
def test_an_autoscalers_status_counts_only_where_a_tenant_is_unlikely_to_write(namespace, exempt, expected):
    status = placed(WATCHED_SHAPES["autoscaler_status"](0), namespace)
    later = engine(NODES[:2], exempt={"namespaces": exempt}).with_snapshot(snapshot(*NODES[:2], status))

    assert said(verdict_of(later, gpus(16))) == [expected]


def test_no_review_builds_a_table_of_other_namespaces_objects():
    small = [objects.daemonset(f"small-{number}", {"cpu": "1m"}, "other") for number in range(63)]
    wide = [placed(daemonset_resources(2000), f"other-{number}") for number in range(10)]
    quotas = [objects.quota({"cpu": 1}, namespace=f"other-{number}") for number in range(500)]

    def calls(*others):
        judge, profile = (
            engine([*NODES, objects.daemonset("one", {"cpu": 1}), *OWN, *others]).prepare(),
            cProfile.Profile(),
        )
        profile.runcall(judge.judge_workload, read_workload(job(gpus()), "default"), {})
        return pstats.Stats(profile).total_calls

    calls()  # what the first review of any process pays
    assert calls(*small, *wide, *quotas) < calls() + 50
