"""The same random objects go to the engine and to the real API server and scheduler."""

from collections import Counter
from random import Random

from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, engine, node, pod
from tests.cluster.helpers import namespace, other_webhook
from tests.kube import random_namespaces as some
from tests.kube.judging import gpus, job, outcome
from tests.kube.live import collection_path, create
from tests.kube.objects import claim, daemonset, limit_range, mounting, quota, runtime_class, term, volume
from webhook.cluster.api import ApiError
from webhook.engine.workload.defaults import with_defaults
from webhook.workloads.pod import read_pod
from webhook.workloads.workload import read_workload

NAMESPACES, PODS_IN_EACH = 60, 8
LARGE = {"cpu": 512, "memory": "4Ti", "ephemeral-storage": "4Ti"}
NODES = [node(f"{p}{z}", gpus=64, has=LARGE, labels={"pool": p, "zone": z}) for p in "ab" for z in "ab"]


def created(plane, obj):
    """The pod that the API server would store, or why it refuses."""
    try:
        return plane.create_pod(obj, dry_run=True), ""
    except ApiError as error:
        assert error.status in (403, 422), error.cause
        return None, error.cause


def set_up_namespaces(plane, random):
    for name in some.PRIORITIES:
        priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}}
        assert create(plane, priority | {"value": 1})
    objects = [some.runtime_class(random, name) for name in some.RUNTIME_CLASSES]
    # Admission reads each kind through a cache, which holds all of it once it holds its last object.
    objects += [namespace("last"), limit_range("first", "last"), quota({"pods": 1}, "first", "last")]
    for name in (f"n{number}" for number in range(NAMESPACES)):
        objects.append(namespace(name))
        for make in (some.limit_range, some.quota):
            objects += [make(random, f"o{number}", name) for number in range(random.choice([0, 1, 1, 2]))]
    objects += [limit_range("last", "last", default={GPU: 2}), quota({f"requests.{GPU}": 1}, "last", "last")]
    objects = [obj for obj in objects if create(plane, obj)]
    wait_for(lambda: "exceeded quota: last" in created(plane, pod(namespace="last", limits={}))[1], "the caches")
    return objects


def test_we_refuse_what_the_api_server_refuses_and_nothing_else(plane):
    random, seen = Random(12), Counter()
    ours = engine([*NODES, *set_up_namespaces(plane, random)])
    for name in (f"n{number}" for number in range(NAMESPACES) for _ in range(PODS_IN_EACH)):
        written = pod(namespace=name) | {"spec": some.pod_spec(random)}
        stored, refusal = created(plane, written)
        for obj in (written, job(written, namespace=name)):
            (verdict,) = ours.judge_workload(read_workload(obj, name), {})
            said, defaulted = {f.severity for f in verdict.findings}, with_defaults(verdict.template, ours.fleet)
            if any(default.disputed for default in defaulted.defaults.values()):
                assert refusal or verdict.allowed, (written, verdict.findings)  # it may take either default
                continue
            if stored:
                assert verdict.allowed, (written, verdict.findings)
                assert not said or "resources" in written["spec"], (written, verdict.findings)
                mine, real = verdict.context.pod, read_pod(read_workload(stored, name).templates[0])
                assert {*mine.constraints.selector} == {*real.constraints.selector}
                assert {*mine.constraints.tolerations} == {t for t in real.constraints.tolerations if not t.seconds}
                assert mine.requests == real.requests or "resources" in written["spec"], written
            else:
                assert said, (written, refusal)
                assert "error" in said or could_be_mended(written["spec"], refusal), (
                    written,
                    refusal,
                    verdict.findings,
                )
            seen[next((cause for cause in CAUSES if cause in refusal), "other") if refusal else "created"] += 1
    assert min(seen[cause] for cause in ("created", *CAUSES)) >= 2, seen


CAUSES = ("exceeded quota", "must specify", "maximum", "minimum", "ratio", "less than or equal", "runtimeClass")


def could_be_mended(spec, refusal):
    """By a webhook that adds a value or a sidecar, by a default PriorityClass, or in another release."""
    lacks = any(words in refusal for words in ("must specify", "per Pod", "is specified", "aggregate container"))
    return lacks or ("exceeded quota" in refusal and "priorityClassName" not in spec)


def test_a_runtime_class_that_a_webhook_sets_is_applied_after_it(plane):
    kata = runtime_class(overhead={"cpu": "1"}, nodeSelector={"pool": "a"})
    assert create(plane, kata)
    patch = [{"op": "add", "path": "/spec/runtimeClassName", "value": "kata"}]
    with WebhookServer() as server, other_webhook(plane, server, "sandbox", patch):
        spec = plane.create_pod(gpus(labels={"webhook": "sandbox"}), dry_run=True)["spec"]
    assert (spec["overhead"], spec["nodeSelector"]) == ({"cpu": "1"}, {"pool": "a"})


def random_term(random):
    def requirement():
        key = random.choice(["zone", "zone", "disk", "kubernetes.io/hostname"])
        operator = random.choice(["In", "In", "In", "NotIn", "Exists", "DoesNotExist"])
        values = random.sample(["a", "b", "c"], random.randint(1, 2)) if "In" in operator else []
        return term(key, operator, *values)["matchExpressions"][0]

    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["c"]}]}
    by_labels = {"matchExpressions": [requirement() for _ in range(random.randint(1, 2))]}
    return random.choice([by_labels] * 4 + [by_name, by_labels | by_name])


def test_a_pod_never_fits_for_its_volumes_just_when_the_scheduler_says_so(plane):
    random = Random(12)
    nodes = [node("a", gpus=64, labels={"zone": "a", "disk": "b"}), node("b", gpus=64, labels={"zone": "b"})]
    nodes.append(node("c", labels={"zone": "c", "disk": "a"}))
    plane.add_nodes(*nodes)
    names, objects = [f"v{number}" for number in range(24)], []
    for name in names:
        disk = volume(name, *(random_term(random) for _ in range(random.choice([0, 1, 1, 1, 2]))))
        disk["spec"]["claimRef"] = {"namespace": "default", "name": name}
        objects += [disk, claim(name, name)]
    assert all(create(plane, obj) for obj in objects)
    pods = [gpus(name=f"p{n}", volumes=mounting(*random.sample(names, random.randint(1, 2)))) for n in range(50)]
    for obj in pods:
        plane.create_pod(obj)

    def settled():
        """Whether each is bound, once all the others are turned down for their volumes' affinity."""
        live = {obj["metadata"]["name"]: obj for obj in plane.api.items("/api/v1/pods")}
        bound = {name: "nodeName" in obj["spec"] for name, obj in live.items()}
        return all(bound[name] or "node affinity" in str(obj["status"]) for name, obj in live.items()) and bound

    bound = wait_for(settled, "the scheduler")
    ours = {obj["metadata"]["name"]: outcome(obj, *objects, nodes=nodes) for obj in pods}
    assert ours == {name: [] if is_bound else ["error never-fits"] for name, is_bound in bound.items()}
    assert 10 <= sum(bound.values()) <= 40


def test_whatever_amount_a_team_can_store_is_read(plane):
    """Else one object would turn its source off for every namespace."""
    amounts = ["1e30", "9" * 300, "9" * 300 + ".5", "1000E", "9Ei", "1n", "-1e30", "-1", "0"]
    objects = [
        obj
        for number, amount in enumerate(amounts)
        for obj in (
            quota({"cpu": amount}, f"o{number}"),
            limit_range(f"o{number}", max={"cpu": amount}),
            limit_range(f"ratio{number}", maxLimitRequestRatio={"cpu": amount}),
            daemonset(f"o{number}", {"cpu": amount}, "default"),
        )
    ]
    stored = [
        plane.api.call("GET", f"{collection_path(o)}/{o['metadata']['name']}") for o in objects if create(plane, o)
    ]
    assert len(stored) > len(objects) / 2
    vast = [obj for obj in stored if obj["metadata"]["name"] in ("o0", "o1") and obj["kind"] != "DaemonSet"]
    assert outcome(job(gpus(limits={"cpu": 8})), *vast) == []
    assert "error exceeds-quota" in outcome(job(gpus(limits={"cpu": 8})), *stored)
