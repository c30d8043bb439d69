"""Pods against NodePools, with no GPU node up unless a case gives one."""

import pytest

from tests.builders import GPU, PRODUCT, engine, node, pod, snapshot
from tests.builders import policy as policy_of
from tests.engine.judging import affinity, expression, judged, patched, rule, said, verdict_of, wants
from tests.karpenter.pools import (
    AUTO,
    AWS,
    AZURE,
    CARD,
    CATEGORY,
    COUNT,
    FAMILY,
    POOL,
    TYPE,
    ZONE,
    among,
    need,
    node_overlay,
    node_pool,
)
from webhook.engine.engine import Engine
from webhook.fleet.remembered import Seen
from webhook.kube.node import read_node

FITS, NEVER = ("fits", []), ("never", ["error never-fits"])
UNKNOWN, NO_SCALE_UP = ("unknown", ["warning fit-unknown"]), ("unknown", ["warning no-scale-up"])
ONLY_BY_SHARING = ("unknown", ["warning no-scale-up", "warning shared-gpu-count"])
G5, OPEN = among(FAMILY, "g5"), among(CATEGORY, "g", "p")
SMALL, G6F = among(TYPE, "g5.xlarge"), among(FAMILY, "g6f")
MIG, SLICING = "nvidia.com/mig-1g.5gb", {"nvidia.com/device-plugin.config": "four"}
TEAM = {"key": "team", "value": "nlp", "effect": "NoSchedule"}
SYSTEM = node("system")


def cards(count, **fields):
    return pod(limits={GPU: count}, **fields)


def selecting(**labels):
    return pod(nodeSelector=labels)


def requiring(*terms):
    return pod(affinity=affinity(*terms))


def member(gpus):
    return node("member", gpus=gpus, labels={POOL: "gpu", TYPE: "g5.xlarge"})


def outcome(a_pod, *objects, **policy):
    verdict = judged(a_pod, [SYSTEM, *objects], **policy)
    return verdict.fit.verdict, said(verdict)


CASES = {
    "the largest size": ([node_pool(G5)], cards(8), FITS),
    "more than the largest": ([node_pool(G5)], cards(9), NEVER),
    "more CPU than any size": ([node_pool(SMALL)], pod(requests={"cpu": 5}), NEVER),
    "another vendor": ([node_pool(G5)], pod(limits={"amd.com/gpu": 1}), NEVER),
    "an open pool, up to the most on a machine": ([node_pool(among(CATEGORY, "g"))], cards(16), UNKNOWN),
    "an open pool, beyond it": ([node_pool(OPEN)], cards(17), NEVER),
    "a known type in an open pool": ([node_pool(OPEN)], cards(2, nodeSelector={TYPE: "g5.xlarge"}), NEVER),
    "a model that an open pool may gain": ([node_pool(OPEN)], pod(annotations=wants(models="mi300x")), UNKNOWN),
    "a size that an open pool may gain": ([node_pool(OPEN)], pod(annotations=wants(min_gpu_memory="900")), UNKNOWN),
    "a model that its names leave out": (
        [node_pool(among(CARD, "t4", "l4"))],
        pod(annotations=wants(models="h100")),
        NEVER,
    ),
    "a size that its family may have gained": ([node_pool(G5)], selecting(**{TYPE: "g5.96xlarge"}), UNKNOWN),
    "a mistyped size": ([node_pool(G5)], selecting(**{TYPE: "g5.xlarg"}), NEVER),
    "a zone that the pool leaves open": ([node_pool(G5)], selecting(**{ZONE: "a"}), FITS),
    "a zone by its older key": (
        [node_pool(G5, among(ZONE, "a"))],
        selecting(**{"failure-domain.beta.kubernetes.io/zone": "b"}),
        NEVER,
    ),
    "each expression meets the pool, but not both": (
        [node_pool(G5, among(ZONE, "a", "b"))],
        requiring([expression(ZONE, "In", "a", "c"), expression(ZONE, "NotIn", "a")]),
        NEVER,
    ),
    "a custom key that Exists": ([node_pool(G5, need("team", "Exists"))], selecting(team="nlp"), FITS),
    "a label that comes after boot": ([node_pool(OPEN)], selecting(**{PRODUCT: "NVIDIA-A10G"}), NO_SCALE_UP),
    "that label in the template": (
        [node_pool(G5, labels={PRODUCT: "NVIDIA-A10G"})],
        selecting(**{PRODUCT: "NVIDIA-A10G"}),
        FITS,
    ),
    "a labeller may overwrite the template": (
        [node_pool(G5, labels={PRODUCT: "NVIDIA-A10G"})],
        selecting(**{PRODUCT: "NVIDIA-A10G-SHARED"}),
        NO_SCALE_UP,
    ),
    "one of its terms launches": (
        [node_pool(G5)],
        requiring([expression("a", "Exists")], [expression(CARD, "In", "a10g")]),
        FITS,
    ),
    "one of the pools launches": (
        [node_pool(G5), node_pool(G5, name="nlp", labels={"team": "nlp"})],
        selecting(team="nlp"),
        FITS,
    ),
    "a term on the hostname": (
        [node_pool(G5)],
        requiring([expression("kubernetes.io/hostname", "NotIn", "x")]),
        NO_SCALE_UP,
    ),
    "the hostname of a node without cards": ([node_pool(G5)], selecting(**{"kubernetes.io/hostname": "system"}), NEVER),
    "bound to a node without cards": ([node_pool(G5)], pod(nodeName="system"), NEVER),
    "a static pool": ([node_pool(G5, replicas=2)], pod(), NO_SCALE_UP),
    "a device that Karpenter counts": ([node_pool(G5)], pod(limits={GPU: 1, "vpc.amazonaws.com/efa": 1}), FITS),
    "a device that it does not": ([node_pool(G5)], pod(limits={GPU: 1, "example.com/fuse": 1}), NO_SCALE_UP),
    "that device in an overlay": (
        [node_pool(G5), node_overlay({"example.com/fuse": 1})],
        pod(limits={GPU: 1, "example.com/fuse": 1}),
        FITS,
    ),
    "a taint": ([node_pool(G5, taints=[TEAM])], pod(), NEVER),
    "a startup taint": ([node_pool(G5, startup=[TEAM])], pod(), FITS),
    "a shared pool, within its cards": ([node_pool(SMALL, labels=SLICING)], cards(1), FITS),
    "a shared pool, beyond them": ([node_pool(SMALL, labels=SLICING)], cards(4), ONLY_BY_SHARING),
    "a shared pool has no other vendor": ([node_pool(SMALL, labels=SLICING)], pod(limits={"amd.com/gpu": 1}), NEVER),
    "slices in the template": (
        [node_pool(OPEN, labels={"nvidia.com/mig.config": "all-1g.5gb"})],
        pod(limits={MIG: 1}),
        NO_SCALE_UP,
    ),
    "slices switched off": (
        [node_pool(OPEN, labels={"nvidia.com/mig.config": "all-disabled"})],
        pod(limits={MIG: 1}),
        NEVER,
    ),
    "a node that shows sharing": ([node_pool(SMALL), member(4)], cards(8), ONLY_BY_SHARING),
    "a node that shows none": ([node_pool(SMALL), member(1)], cards(8), NEVER),
    "a fraction of a card": ([node_pool(G6F)], pod(), NO_SCALE_UP),
    "a fraction with an overlay": ([node_pool(G6F), node_overlay({GPU: 1}, G6F)], pod(), UNKNOWN),
    "an overlay for other types": ([node_pool(SMALL), node_overlay({GPU: 4}, G6F)], cards(4), NEVER),
    "an overlay on a type without cards": ([node_pool(among(CATEGORY, "c")), node_overlay({GPU: 1})], pod(), UNKNOWN),
    "an unknown provider": ([node_pool(provider="example.com/")], pod(limits={"gpu.intel.com/xe": 1}), UNKNOWN),
    "an unknown provider's taint": ([node_pool(provider="example.com/", taints=[TEAM])], pod(), NEVER),
    "Auto Mode": (
        [node_pool(among(f"{AUTO}instance-family", "g6"), provider=AUTO)],
        pod(annotations=wants(models="l4")),
        FITS,
    ),
    "an unreadable pool": ([node_pool(need(COUNT, "Near", 4))], cards(64), UNKNOWN),
    "a good pool beside it": ([node_pool(need(COUNT, "Near", 4)), node_pool(G5, name="good")], pod(), FITS),
    "an unreadable overlay": ([node_pool(G5), node_overlay({GPU: "many"})], cards(64), UNKNOWN),
    "a Provisioner's node": (
        [node_pool(G5), node("old", labels={"karpenter.sh/provisioner-name": "x"})],
        cards(64),
        UNKNOWN,
    ),
}


@pytest.mark.parametrize(("objects", "a_pod", "expected"), CASES.values(), ids=CASES)
def test_fit(objects, a_pod, expected):
    assert outcome(a_pod, *objects) == expected


@pytest.mark.parametrize(
    ("policy", "a_pod", "expected"),
    [
        ({"autoscaler": "present"}, cards(9), UNKNOWN),
        ({"autoscaler": "present"}, selecting(team="nlp"), UNKNOWN),
        (
            {"autoscaler": "present", "poolsComplete": True, "pools": [{"name": "p", "allocatable": {GPU: 1}}]},
            cards(8),
            FITS,
        ),
        ({"autoscaler": "absent"}, pod(), NEVER),
        ({"gpuResources": ["example.com/card"]}, pod(limits={"example.com/card": 1}), NO_SCALE_UP),
    ],
)
def test_what_the_policy_says_counts(policy, a_pod, expected):
    assert outcome(a_pod, node_pool(G5), **policy) == expected


def test_a_node_that_has_gone_does_not_hide_that_none_would_come():
    known = snapshot(SYSTEM, node_pool(G5))
    known.remembered = [Seen(read_node(node("gone", "NVIDIA-A10G", 1, labels={POOL: "gpu"})), 0)]
    verdict = verdict_of(Engine(policy_of(), known), selecting(**{PRODUCT: "NVIDIA-A10G"}))
    assert said(verdict) == ["warning no-scale-up"]


def test_a_refusal_goes_by_what_the_pod_may_use():
    theirs = node_pool(OPEN, name="nlp", labels=SLICING, taints=[TEAM])
    (finding,) = judged(cards(64), [SYSTEM, node_pool(G5), theirs]).findings
    assert "the largest has 8" in finding.lines[1]


@pytest.mark.parametrize(("zone", "expected"), [("a", FITS), ("c", NEVER)])
def test_a_disk_must_be_in_one_of_the_pools_zones(zone, expected):
    reach = {"nodeSelectorTerms": [{"matchExpressions": [among("topology.ebs.csi.aws.com/zone", zone)]}]}
    core = {"apiVersion": "v1", "metadata": {"name": "data"}, "status": {"phase": "Bound"}}
    volume = core | {"kind": "PersistentVolume", "spec": {"nodeAffinity": {"required": reach}}}
    claim = core | {"kind": "PersistentVolumeClaim", "spec": {"volumeName": "data"}}
    mounting = pod(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    assert outcome(mounting, node_pool(G5, among(ZONE, "a", "b")), volume, claim) == expected


def terms_of(a_pod, objects, **policy):
    spec = patched(a_pod, verdict_of(engine(objects, **policy), a_pod))["spec"]
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    terms = [term["matchExpressions"] for term in required["nodeSelectorTerms"]] if required else [[]]
    return [{*spec.get("nodeSelector", ()), *(each["key"] for each in term)} for term in terms]


@pytest.mark.parametrize(
    ("objects", "prefixes"),
    [
        ([SYSTEM, node_pool(OPEN)], (AWS, TYPE)),
        ([SYSTEM, node_pool(provider=AUTO)], (AUTO, TYPE)),
        ([SYSTEM, node_pool(provider=AZURE)], (AZURE, TYPE)),
        ([node("system", labels={"cloud.google.com/gke-nodepool": "default"})], ("cloud.google.com/gke-", TYPE)),
    ],
)
@pytest.mark.parametrize(
    "limit",
    [{"forbiddenModels": ["t4", "a100-40gb", "v100"]}, {"allowedModels": ["t4", "rtx-4090"]}, {"maxGpuMemory": "24GB"}],
)
def test_a_patch_has_no_key_of_another_platform(objects, prefixes, limit):
    keys = set().union(*terms_of(pod(), objects, autoscaler="present", **rule(**limit)))
    assert keys
    assert all(key.startswith(prefixes) for key in keys), keys


def test_the_term_that_karpenter_can_launch_comes_last():
    objects = [node("managed", "NVIDIA-A10G", 1), node_pool(G5)]
    assert terms_of(pod(annotations=wants(models="a10g")), objects) == [{PRODUCT}, {CARD}]


def test_the_sizes_that_only_their_type_tells_apart_share_one_term():
    assert terms_of(pod(annotations=wants(models="a100-80gb")), [SYSTEM, node_pool(provider=AZURE)]) == [{TYPE}]


@pytest.mark.parametrize("a_pod", [pod(annotations=wants(models="b200")), selecting(**{POOL: "typo"})])
def test_a_refusal_offers_no_pool_that_is_reserved_for_others(a_pod):
    theirs = node_pool(among(FAMILY, "p5"), name="secret", labels={"lab": "nlp"})
    reservation = {"name": "nlp", "nodes": {"matchLabels": {"lab": "nlp"}}, "owners": {"namespaces": ["nlp"]}}
    (finding,) = judged(a_pod, [SYSTEM, node_pool(G5), theirs], reservations=[reservation]).findings
    assert finding.code == "never-fits"
    assert not any(word in line for word in ("h100", "secret") for line in finding.lines)
