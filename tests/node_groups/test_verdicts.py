"""Pods against each kind of node group, with no GPU node up unless a case gives one."""

import pytest

from tests.builders import GPU, PRODUCT, engine, node, pod, snapshot
from tests.engine.judging import A100_40, affinity, expression, judged, patched, rule, said, verdict_of, wants
from tests.karpenter.pools import AUTO, AWS, AZURE, FAMILY, POOL, TYPE, among, node_pool
from tests.node_groups.objects import (
    CLASS,
    as_text,
    as_yaml,
    compute_class,
    gpu,
    machine_deployment,
    machine_set,
    status,
)
from tests.sources.test_intake import taken_in
from webhook.workloads.workload import read_workload

FITS, NEVER = ("fits", []), ("never", ["error never-fits"])
UNKNOWN, NO_SCALE_UP = ("unknown", ["warning fit-unknown"]), ("unknown", ["warning no-scale-up"])
SYSTEM, RUNNING = node("system"), status()
L4_POOL, L4_CLASS = node_pool(among(FAMILY, "g6")), compute_class(gpu())
MANAGED, CAPACITY_TYPE, MEMORY = "eks.amazonaws.com/nodegroup", "karpenter.sh/capacity-type", "nvidia.com/gpu.memory"
TEAM = {"key": "team", "value": "nlp", "effect": "NoSchedule"}


def selecting(labels=None, cards=1, **fields):
    return pod(limits={GPU: cards}, nodeSelector=labels, **fields)


def in_class(labels=None, cards=1, **fields):
    return selecting({CLASS: "cards", **(labels or {})}, cards, **fields)


def requiring(*expressions):
    """Each expression is a term of its own."""
    return pod(affinity=affinity(*([expression(*each)] for each in expressions)))


def outcome(a_pod, *objects, **policy):
    verdict = judged(a_pod, [SYSTEM, *objects], **policy)
    return verdict.fit.verdict, said(verdict)


def cases(table):
    return pytest.mark.parametrize(("group", "a_pod", "expected"), table.values(), ids=table)


@cases(
    {
        "another card": (L4_POOL, selecting({PRODUCT: A100_40}), NEVER),
        "another card on another label": (L4_POOL, selecting({"accelerator": "a100"}), NEVER),
        "another size": (node_pool(among(TYPE, "p4de.24xlarge")), selecting({PRODUCT: A100_40}), NEVER),
        "its card": (L4_POOL, selecting({PRODUCT: "NVIDIA-L4"}), NO_SCALE_UP),
        "its card, shared": (L4_POOL, selecting({PRODUCT: "NVIDIA-L4-SHARED"}), NO_SCALE_UP),
        "one of two cards": (L4_POOL, requiring((PRODUCT, "In", A100_40, "NVIDIA-L4")), NO_SCALE_UP),
        "not its card": (L4_POOL, requiring((PRODUCT, "NotIn", A100_40)), FITS),
        "a word of the site's": (L4_POOL, selecting({"accelerator": "training"}), NO_SCALE_UP),
        "a type that is not known": (node_pool(among(TYPE, "p99.large")), selecting({PRODUCT: A100_40}), NO_SCALE_UP),
        "more memory than its card": (L4_POOL, requiring((MEMORY, "Gt", "40000")), NEVER),
        "less memory": (L4_POOL, requiring((MEMORY, "Gt", "20000")), NO_SCALE_UP),
        "a managed group": (L4_POOL, selecting({MANAGED: "big"}), NEVER),
        "a managed group under Auto Mode": (node_pool(provider=AUTO), selecting({MANAGED: "big"}), NEVER),
        "no managed group": (L4_POOL, requiring((MANAGED, "DoesNotExist")), FITS),
        "a pool that poses as one": (node_pool(labels={MANAGED: "big"}), selecting({MANAGED: "big"}), FITS),
        "a key that the provider lacks": (L4_POOL, selecting({f"{AWS}instance-gpu-model": "l4"}), NO_SCALE_UP),
        "its node class": (L4_POOL, selecting({f"{AWS}ec2nodeclass": "default"}), NO_SCALE_UP),
        "a key that the provider has": (L4_POOL, selecting({f"{AWS}instance-local-nvme": "600"}), FITS),
        "another provider's key": (node_pool(provider=AZURE), requiring((f"{AWS}other", "DoesNotExist")), FITS),
        "a core key": (L4_POOL, selecting({"karpenter.sh/initialized": "true"}), NO_SCALE_UP),
        "beside a good term": (L4_POOL, requiring(("a.karpenter.sh/b", "Exists"), (POOL, "Exists")), NO_SCALE_UP),
        "a domain that ends alike": (L4_POOL, requiring(("mykarpenter.sh/b", "DoesNotExist")), FITS),
        "no capacity type": (L4_POOL, selecting({CAPACITY_TYPE: "ON_DEMAND"}), NO_SCALE_UP),
        "one capacity type of two": (L4_POOL, requiring((CAPACITY_TYPE, "In", "SPOT", "spot")), FITS),
        "zero nodes": (node_pool(limits={"nodes": "0"}), pod(), NO_SCALE_UP),
        "one node": (node_pool(limits={"nodes": "1"}), pod(), FITS),
    }
)
def test_node_pools(group, a_pod, expected):
    assert outcome(a_pod, group) == expected


SLICED = compute_class(gpu("nvidia-tesla-a100", gpuSharing={"gpuPartitionSize": "2g.10gb"}))
TAINTED = compute_class(gpu(), nodePoolConfig={"taints": [TEAM], "nodeLabels": {"team": "nlp"}})
BY_TYPE = compute_class({"machineType": "g2-standard-24"})


@cases(
    {
        "its shape": (L4_CLASS, in_class(), FITS),
        "by affinity": (L4_CLASS, requiring((CLASS, "In", "cards")), FITS),
        "too many cards": (L4_CLASS, in_class(cards=2), NEVER),
        "a later priority": (compute_class(gpu(), gpu(count=4)), in_class(cards=4), FITS),
        "its model": (L4_CLASS, in_class(annotations=wants(models="l4")), FITS),
        "another model": (L4_CLASS, in_class(annotations=wants(models="h100")), NEVER),
        "another model by label": (L4_CLASS, in_class({PRODUCT: A100_40}), NEVER),
        "its model by a late label": (L4_CLASS, in_class({PRODUCT: "NVIDIA-L4"}), NO_SCALE_UP),
        "a label of Google's": (L4_CLASS, in_class({"cloud.google.com/gke-spot": "true"}), FITS),
        "a foreign label": (L4_CLASS, in_class({"team": "nlp"}), NO_SCALE_UP),
        "with its toleration": (L4_CLASS, in_class({"team": "nlp"}, tolerations=[TEAM]), FITS),
        "a machine type": (BY_TYPE, in_class(cards=2), FITS),
        "more than the type's cards": (BY_TYPE, in_class(cards=3), NEVER),
        "more than its CPUs": (BY_TYPE, in_class(requests={"cpu": 25}), NEVER),
        "slices": (SLICED, in_class(cards=3), ("fits", ["warning shared-gpu-count"])),
        "too many slices": (SLICED, in_class(cards=4), NEVER),
        "its taint": (TAINTED, in_class(), NEVER),
        "its label and taint": (TAINTED, in_class({"team": "nlp"}, tolerations=[TEAM]), FITS),
        "not selected": (L4_CLASS, pod(), UNKNOWN),
        "one of two classes": (L4_CLASS, requiring((CLASS, "In", "cards", "other")), UNKNOWN),
        "a class that does not exist": (L4_CLASS, selecting({CLASS: "next"}, 2), UNKNOWN),
        "scaled up anyway": (compute_class(gpu(), whenUnsatisfiable="ScaleUpAnyway"), in_class(cards=2), UNKNOWN),
        "pools by name": (compute_class(gpu(), {"nodepools": ["a"]}), in_class(cards=2), UNKNOWN),
        "a bare family": (compute_class(gpu(), {"machineFamily": "a3"}), in_class(cards=2), UNKNOWN),
        "a type that is not known": (compute_class({"machineType": "a9-mega"}), in_class(), UNKNOWN),
        "no priorities": (compute_class(), in_class(), UNKNOWN),
        "unreadable": (compute_class({"gpu": [1]}), in_class(), UNKNOWN),
        "another plugin": (compute_class(gpu() | {"nodeLabels": {"nvidia.com/a": "b"}}), in_class(cards=2), UNKNOWN),
    }
)
def test_compute_classes(group, a_pod, expected):
    assert outcome(a_pod, group, RUNNING) == expected


def test_a_class_meets_the_policy():
    assert outcome(in_class(), L4_CLASS, **rule(forbiddenModels=["l4"])) == NEVER
    assert outcome(in_class(), L4_CLASS, **rule(defaultModels=["t4"])) == FITS
    assert outcome(in_class(), L4_CLASS, autoscaler="absent") == NEVER
    assert outcome(pod(), L4_CLASS, poolsComplete=True) == NEVER
    assert outcome(pod(), compute_class(gpu(), name="default"), poolsComplete=True) == UNKNOWN


def test_a_live_node_of_the_class_counts_though_it_has_the_classes_taint():
    taint = {"key": CLASS, "value": "cards", "effect": "NoSchedule"}
    live = node("large", gpus=8, labels={CLASS: "cards"}, taints=[taint])
    assert outcome(in_class(cards=8), L4_CLASS, live) == FITS
    assert outcome(selecting(cards=8), L4_CLASS, live) == UNKNOWN


def test_a_namespace_gives_its_default_class_to_the_pods_that_select_none():
    judge = engine([SYSTEM, L4_CLASS], poolsComplete=True)
    (template,) = read_workload(pod(), "default").templates
    assert said(judge.judge(template, {"cloud.google.com/default-compute-class": "cards"})) == []
    assert said(judge.judge(template, {"cloud.google.com/default-compute-class": "other"})) == ["error never-fits"]
    assert said(judge.judge(template, {})) == ["error never-fits"]


@pytest.mark.parametrize("priority", [{"nodepools": ["a"]}, {"machineFamily": "a3"}])
def test_a_class_that_states_no_cards_is_named_and_nobody_is_told_to_ask_for_nodes(priority):
    (finding,) = judged(in_class(), [SYSTEM, compute_class(priority), RUNNING]).findings
    assert finding.lines[0] == "no node fits now, but ComputeClass cards may add a node that takes it"
    assert "platform team" not in finding.message


@pytest.mark.parametrize(
    ("group", "selector", "expected"),
    [
        (L4_POOL, {"nvidia.com/gpu.present": "true"}, NO_SCALE_UP),
        (L4_POOL, {POOL: L4_POOL["metadata"]["name"]}, FITS),
        (machine_deployment(), {"nvidia.com/gpu.present": "true"}, NO_SCALE_UP),
        (L4_CLASS, {CLASS: "cards"}, FITS),
    ],
)
def test_an_autoscaler_reads_the_selector_of_a_runtime_class_that_a_rule_sets(group, selector, expected):
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}}
    cluster = [SYSTEM, group, runtime | {"scheduling": {"nodeSelector": selector}}]
    sets = rule(set={"runtimeClassName": "nvidia"})
    verdict = judged(pod(), cluster, **sets)
    assert (verdict.fit.verdict, said(verdict)) == expected
    assert judged(patched(pod(), verdict), cluster, **sets).patch == []


def test_a_group_that_states_no_model_is_asked_for_the_drivers_label_and_not_another_clouds():
    (finding,) = judged(pod(annotations=wants(models="a100")), [SYSTEM, machine_deployment(), RUNNING]).findings
    assert finding.lines[0].endswith(f"have the label {PRODUCT}")


LABELLED = machine_deployment(labels="team=nlp, odd", taints="team=nlp:NoSchedule,odd")
ROLE = {"node-role.kubernetes.io/gpu": "", "team": "nlp"}
WITH_ROLE = machine_deployment(template={"metadata": {"labels": ROLE}})


@cases(
    {
        "its shape": (machine_deployment(), selecting({"kubernetes.io/os": "linux"}, 2), FITS),
        "more cards": (machine_deployment(), selecting(cards=3), UNKNOWN),
        "more CPUs": (machine_deployment(), pod(requests={"cpu": 17}), UNKNOWN),
        "a label that it lacks": (machine_deployment(), selecting({"team": "nlp"}), NO_SCALE_UP),
        "a model label": (machine_deployment(), selecting({PRODUCT: A100_40}), NO_SCALE_UP),
        "a model by name": (machine_deployment(), pod(annotations=wants(models="t4")), NO_SCALE_UP),
        "one term of two": (machine_deployment(), requiring(("a", "Exists"), ("b", "DoesNotExist")), FITS),
        "its label and taint": (LABELLED, selecting({"team": "nlp"}, tolerations=[TEAM]), FITS),
        "its taint": (LABELLED, pod(), UNKNOWN),
        "a label that is copied": (WITH_ROLE, selecting({"node-role.kubernetes.io/gpu": ""}), FITS),
        "one that is not": (WITH_ROLE, selecting({"team": "nlp"}), NO_SCALE_UP),
        "not scaled": (machine_deployment(most=0), pod(), UNKNOWN),
        "a count with no type": (machine_deployment(gpu_type=None), pod(), UNKNOWN),
        "a count that is no number": (machine_deployment(gpu_count="two"), pod(), UNKNOWN),
        "no memory": (machine_deployment(memory=None), pod(), UNKNOWN),
        "a MachineSet": (machine_set(), selecting(cards=4), FITS),
        "more than its cards": (machine_set(), selecting(cards=5), UNKNOWN),
        "cards by its type": (machine_set(cards=None), selecting(cards=4), FITS),
        "the model of its type": (machine_set(), pod(annotations=wants(models="a10g")), FITS),
        "another model": (machine_set(), selecting({PRODUCT: A100_40}), UNKNOWN),
        "its node's label": (machine_set(metadata={"labels": ROLE}), selecting(ROLE), FITS),
        "its node's taint": (machine_set(taints=[TEAM]), pod(), UNKNOWN),
    }
)
def test_groups_of_machines(group, a_pod, expected):
    assert outcome(a_pod, group, RUNNING) == expected


def test_messages_name_the_group():
    (refusal,) = judged(in_class(cards=2), [SYSTEM, L4_CLASS]).findings
    assert "ComputeClass cards adds no larger node." in refusal.lines
    (doubt,) = judged(in_class(cards=2), [SYSTEM, compute_class(gpu(), whenUnsatisfiable="ScaleUpAnyway")]).findings
    assert ["ComputeClass cards may take it" in line for line in doubt.lines] == [True]
    (warning,) = judged(selecting({"team": "nlp"}), [SYSTEM, machine_deployment()]).findings
    assert warning.lines[0].startswith("MachineDeployment kube-system/cards will launch no node")


@pytest.mark.parametrize("written", [as_yaml, as_text])
def test_the_status_says_which_groups_are_this_clusters(written):
    listing = status(written({"MachineDeployment/infra/cards": (0, 2)}))
    assert outcome(pod(), listing, machine_deployment("infra")) == FITS
    for other in ("team", "default", "kube-system"):
        assert outcome(pod(), listing, machine_deployment(other)) == UNKNOWN


@pytest.mark.parametrize("make", [machine_deployment, machine_set])
@pytest.mark.parametrize("platform", [[], [RUNNING], [status(as_yaml({"workers": (1, 2)}))]])
def test_a_tenants_group_changes_no_verdict_and_builds_no_fleet(make, platform):
    before, group = engine([SYSTEM, *platform]), make("team")
    own_status = status(as_yaml({f"{group['kind']}/team/cards": (0, 2)}), "team")
    after = before.with_snapshot(snapshot(SYSTEM, *platform, group, own_status))
    assert after.fleet.index is before.fleet.index
    assert verdict_of(after, pod()).findings == verdict_of(before, pod()).findings
    assert outcome(pod(), *platform, group, own_status) == (UNKNOWN if platform else NEVER)
    assert not any("report" in vars(each) for key, each in statuses(after).items() if key.startswith("team/"))


def statuses(judge):
    return next(objects for kind, objects in judge.fleet.snapshot.values.items() if kind.kind == "ConfigMap")


@pytest.mark.parametrize("written", [as_yaml, as_text])
def test_a_rewritten_status_is_the_same_and_a_resized_group_builds_no_fleet(written):
    def cluster(size, second):
        groups = {"MachineDeployment/infra/cards": (size, 2)}
        return [SYSTEM, machine_deployment("infra"), status(written(groups, second))]

    before = engine(cluster(0, 0))
    assert statuses(engine(cluster(0, 10))) == statuses(before)
    assert before.with_snapshot(snapshot(*cluster(1, 20))).fleet.index is before.fleet.index


@pytest.mark.parametrize("text", ["", "{", "- a", "nodeGroups: [1, {}]", "&a [*a]", "\0", "x" * 2**19], ids=len)
def test_any_status_shows_the_autoscaler(text):
    judge = engine([]).with_snapshot(taken_in([status(text), machine_deployment("team")]))
    assert said(verdict_of(judge, selecting(cards=64))) == ["warning fit-unknown"]


@pytest.mark.parametrize("source", ["compute-classes", "cluster-api", "openshift-machines"])
def test_a_source_that_fails_refuses_no_pod(source):
    failing = snapshot(SYSTEM).to_json() | {"sources": {"failing": [source]}}
    assert outcome(in_class(), failing) == UNKNOWN
    assert outcome(in_class(), failing, ignoreSources=[source]) == NEVER
