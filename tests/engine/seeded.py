"""Seeded clusters, policies, pods and workloads that use every feature at once, for comparing two ways of judging."""

import copy

from dev import dra_objects as dra
from tests.builders import GPU, GPU_TAINT, PRODUCT, node, pod
from tests.engine.judging import affinity, deployment, expression, template_of, workload
from tests.engine.world import KINDS, MIG, NAMES, TEAM_TAINT, TEAM_TOLERATION, VALUES
from tests.karpenter.pools import CARD, CATEGORY, FAMILY, POOL, TYPE, among, node_overlay, node_pool
from tests.kube import objects as kube
from tests.kube.judging import job, pytorch_job
from tests.queues import objects as queues

NAMESPACES = {"default": {"team": "a"}, "lab": {"team": "b"}}
QUEUE = "kueue.x-k8s.io/queue-name"
SHARED_MEMORY, SPLIT_OVER = "aliyun.com/gpu-mem", "aliyun.com/gpu-count"
CLAIMS = [
    dra.template("one"),
    dra.template("four", dra.ask(count=4)),
    dra.template("all", dra.ask(count="All")),
    dra.template("h100", annotations={"gpu-policy/models": "h100"}),
    dra.claim("shared", dra.ask(f"device.attributes['{dra.NVIDIA}'].productName == 'Tesla T4'")),
]
# Each is near the size of some node, less what a DaemonSet or a RuntimeClass takes, or near a cap.
CPUS = ["100m", "1", "2", "4", "4001m", "7", "7600m", "8", "9", "30", "31", "32", "33", "200"]
MEMORIES = ["1Gi", "2Gi", "16Gi", "16385Mi", "30Gi", "31Gi", "32Gi", "33Gi", "126Gi", "127Gi", "128Gi", "129Gi", "4Ti"]


def some(rng, chance, **choices):
    """Returns a mapping that has each field with this chance, and then with one of its choices."""
    return {name: copy.deepcopy(rng.choice(values)) for name, values in choices.items() if rng.random() < chance}


def models(rng):
    return rng.sample(NAMES, rng.randint(1, 3))


def random_node(rng, name):
    kind = rng.choice(KINDS)
    labels = {**kind.labels, "zone": rng.choice("ab"), **some(rng, 0.2, lab=["nlp"], **{POOL: ["pool-0"]})}
    has = {**(kind.has or {}), **rng.choice([{}, {"cpu": 8, "memory": "32Gi"}])}
    gpus = rng.choice([1, 2, 8, 8, 8, 0])
    if not gpus and rng.random() < 0.5:
        labels[SPLIT_OVER], has[SHARED_MEMORY], has[SPLIT_OVER] = "2", 32, 2
    taints = rng.choice([[], [GPU_TAINT], [GPU_TAINT], [GPU_TAINT], [TEAM_TAINT]])
    return node(name, gpus=gpus, labels=labels, has=has, taints=taints)


def random_node_pool(rng, name):
    types = [among(FAMILY, "g6", "g5"), among(TYPE, "p5.48xlarge"), among(CATEGORY, "g"), among(CARD, "t4")]
    spec = some(rng, 0.4, limits=[{GPU: 8}, {"cpu": 64}, {"nodes": 2}], taints=[[GPU_TAINT], [TEAM_TAINT]])
    return node_pool(rng.choice(types), name=name, labels=some(rng, 0.3, zone="ab", lab=["nlp"]), **spec)


def random_cluster(rng):
    """Returns nodes, and now and then the objects of each source."""
    nodes = [node("cpu"), *(random_node(rng, f"n{number}") for number in range(rng.randint(1, 6)))]
    gone = {"lastSeen": 2 * 10**9, **random_node(rng, "gone")}
    cards = [dra.card(rng.choice(list(dra.CARDS))) for _ in range(2)]
    optional = [
        [random_node_pool(rng, f"pool-{number}") for number in range(rng.randint(1, 3))],
        rng.choice([[node_overlay({GPU: "4"})], [node_pool(among(FAMILY), name="unreadable", limits="x")], [], []]),
        [{"apiVersion": "gpu-policy/v1", "kind": "FleetSnapshot", "remembered": [gone]}],
        [
            *dra.CLASSES,
            *CLAIMS,
            node("dra", labels=some(rng, 0.3, lab=["nlp"]), taints=[GPU_TAINT]),
            dra.resource_slice("dra", *cards * 2),
        ],
        [
            kube.daemonset("agent", {"cpu": "500m", "memory": "1Gi"}, tolerations=[{"operator": "Exists"}]),
            kube.daemonset("zonal", {"cpu": "1"}, nodeSelector={"zone": "a"}, tolerations=[{"operator": "Exists"}]),
        ],
        [kube.runtime_class(overhead={"cpu": "1", "memory": "2Gi"}, **some(rng, 0.3, nodeSelector=[{"zone": "a"}]))],
        [kube.limit_range(**rng.choice([{"default": {"cpu": "2"}}, {"max": {"memory": "31Gi"}}]))],
        [kube.quota(rng.choice([{f"requests.{GPU}": "4"}, {"cpu": "8"}, {"limits.memory": "64Gi"}]))],
        [kube.volume("disk", kube.term("zone", "In", "b")), kube.claim("data", "disk")],
        [
            queues.local_queue(),
            queues.cluster_queue("team", queues.group(small=2, large=8)),
            queues.flavor("small", nodeLabels={PRODUCT: "Tesla-T4"}),
            queues.flavor("large", nodeLabels=rng.choice([{"zone": "a"}, {"lab": "nlp"}])),
        ],
        [queues.volcano_queue("q", {GPU: "4"}), queues.kai_queue("q", 2)],
    ]
    spaces = [{"kind": "Namespace", "metadata": {"name": name, "labels": NAMESPACES[name]}} for name in NAMESPACES]
    return [*nodes, *spaces, *(obj for objects in optional if rng.random() < 0.35 for obj in objects)]


def random_match(rng):
    return some(
        rng,
        0.15,
        namespaces=[["default"], ["lab"]],
        namespaceSelector=[{"matchLabels": {"team": "a"}}],
        podSelector=[{"matchLabels": {"tier": "batch"}}, {"matchLabels": {"apps.kubernetes.io/pod-index": "0"}}],
    )


def random_rule(rng, name):
    settings = some(
        rng,
        0.15,
        nodeSelector=[{"zone": "a"}],
        tolerations=[[TEAM_TOLERATION]],
        schedulerName=["volcano"],
        runtimeClassName=["kata"],
        annotations=[{"example.com/billing": "research"}],
    )
    limits = some(
        rng,
        0.15,
        allowedModels=[models(rng)],
        forbiddenModels=[models(rng)],
        defaultModels=[models(rng)],
        preferredModels=[models(rng)],
        maxGpuMemory=[10, 24, 80],
        maxGpusPerPod=[0, 2, 2, 4],
        maxGpusPerWorkload=[1, 4, 16],
        maxPerGpu=[{"cpu": "4"}, {"memory": "16Gi"}, {"cpu": "2", "memory": "32Gi"}],
        maxRuntime=["1h", "2h"],
    )
    mode = some(rng, 0.25, mode=["enforce", "warn", "audit"])
    return {"name": name, "match": random_match(rng), "set": settings, **limits, **mode}


def random_policy(rng):
    """Returns the fields of a policy."""
    codes = ["never-fits", "forbidden-model", "daemonset-overhead", "too-much-per-gpu", "reserved-node"]
    burst = {"name": "burst", "labels": {PRODUCT: "NVIDIA-H200"}, "allocatable": {GPU: 8, "cpu": 30}}
    fields = some(
        rng,
        0.22,
        mode=["warn", "audit"],
        autoscaler=["present", "absent"],
        poolsComplete=[True],
        pools=[[burst]],
        models=[{"h100": {"tolerations": [TEAM_TOLERATION]}}],
        checks=[{rng.choice(codes): rng.choice(["deny", "warn", "ignore"])}],
        guardOrdinaryPods=[True],
        reservations=[[{"name": "lab", "nodes": {"matchLabels": {"lab": "nlp"}}, "owners": {"namespaces": ["lab"]}}]],
        exceptions=[
            [{"rules": ["r0"], "match": {"namespaces": ["lab"]}, "until": until, "reason": "A paper."}]
            for until in ("2020-01-01", "2090-01-01")
        ],
    )
    return {"rules": [random_rule(rng, f"r{number}") for number in range(rng.randint(1, 3))], **fields}


def random_sizes(rng):
    return some(rng, 0.7, cpu=CPUS, memory=MEMORIES)


def random_labels(rng):
    index = rng.randrange(3)
    replica = {"statefulset.kubernetes.io/pod-name": f"web-{index}", "apps.kubernetes.io/pod-index": str(index)}
    read = {QUEUE: ["q", "absent"], "kai.scheduler/queue": ["q"], SPLIT_OVER: ["2"], "gpu-policy/models": ["t4"]}
    return replica | some(rng, 0.3, tier=["batch"]) | some(rng, 0.08, **read)


def random_annotations(rng):
    ours = {f"gpu-policy/{key}": [", ".join(models(rng))] for key in ("models", "exclude-models", "prefer-models")}
    rare = {
        "gpu-policy/model": ["t4"],
        "gpu-policy/models": ["t5", "NVIDIA-X900"],
        "example.com/billing": ["own"],
        "gpu-fraction": ["0.5"],
        "nvidia.com/use-gputype": ["A100"],
        "scheduling.volcano.sh/queue-name": ["q"],
        "kubernetes.io/config.mirror": ["hash"],
        "number": [1, 2],
    }
    usual = some(rng, 0.12, **ours, **{"gpu-policy/min-gpu-memory": ["24", "80", "999"]})
    return usual | some(rng, 0.5, checksum=["1", "2"]) | some(rng, 0.025, **rare)


def random_pod(rng):
    key = rng.choice(list(VALUES))
    term = [expression(key, rng.choice(["In", "NotIn"]), rng.choice(VALUES[key])), expression("zone", "In", "a")]
    spec = some(
        rng,
        0.1,
        nodeSelector=[{"zone": "a"}, {"lab": "nlp"}, {PRODUCT: "T4"}, {PRODUCT: "Tesla-T4"}, {POOL: "pool-0"}],
        affinity=[affinity(term[:1]), affinity(term), affinity(term[:1], term[1:])],
        tolerations=[[TEAM_TOLERATION], [{"operator": "Exists"}]],
        schedulerName=["volcano", "kai-scheduler", "default-scheduler"],
        runtimeClassName=["kata"],
        volumes=[kube.mounting("data")],
        activeDeadlineSeconds=[60, 5000],
    )
    spec |= some(rng, 0.04, nodeName=["n0", "cpu"], schedulingGates=[[{"name": "kueue.x-k8s.io/admission"}]])
    spec |= some(rng, 0.04, overhead=[{"cpu": "1"}], resources=[{"requests": {"cpu": "31"}}])
    usual = [{GPU: count} for count in (1, 1, 1, 1, 2, 2, 4, 8, 16)]
    limits = rng.choice([*usual * 3, {MIG: 1}, {SHARED_MEMORY: 20}, {GPU: "0.5"}, {"nvidia.com/gpus": 1}, {}, {}])
    if rng.random() < 0.15:
        named = rng.choice([*CLAIMS, dra.template("absent")])
        limits, spec["resourceClaims"] = {}, dra.claiming("p", named)["spec"]["resourceClaims"]
    metadata = {"labels": random_labels(rng), "annotations": random_annotations(rng)}
    namespace = rng.choice(["default", "default", "default", "lab", "unknown"])
    made = pod(limits=limits, requests=random_sizes(rng), namespace=namespace, **metadata, **spec)
    if rng.random() < 0.1:
        sidecar = {"name": "sidecar", "image": "example/proxy", "resources": {"limits": random_sizes(rng)}}
        made["spec"]["containers"].append(sidecar)
    return made


def sibling_of(rng, original):
    """Returns the same pod with other labels, annotations or sizes, which a cache may take for the original."""
    sibling = copy.deepcopy(original)
    container = rng.choice(sibling["spec"]["containers"])
    change = rng.choice(["labels", "annotations", "sizes", "sizes", "one size", "one size", "name"])
    if change == "labels":
        sibling["metadata"]["labels"] = random_labels(rng)
    elif change == "annotations":
        sibling["metadata"]["annotations"] |= random_annotations(rng)
    elif change == "sizes":
        container["resources"]["requests"] = random_sizes(rng)
    elif change == "one size":
        side = container["resources"].setdefault(rng.choice(["requests", "requests", "limits"]), {})
        side |= rng.choice([{"cpu": rng.choice([*CPUS, "many"])}, {"memory": rng.choice(MEMORIES)}])
    sibling["metadata"]["name"] = f"pod-{rng.randrange(100)}"
    return sibling


def random_workload(rng):
    first, second, count = random_pod(rng), random_pod(rng), rng.choice([0, 1, 2, 3, 5, 9, 40])
    metadata = some(rng, 0.3, labels=[{QUEUE: "q"}])
    tasks = [{"name": "task", "replicas": count, "template": template_of(first)}]
    return rng.choice(
        [
            deployment(first, count, **metadata),
            job(first, count, **metadata),
            pytorch_job(second, first, count, **metadata),
            workload("Job", "batch.volcano.sh/v1alpha1", {"queue": "q", "tasks": tasks}),
            workload("StatefulSet", "apps/v1", {"replicas": count, "template": template_of(first)}, **metadata),
        ]
    )
