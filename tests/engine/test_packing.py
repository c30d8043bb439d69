"""The rule field `pack`: which pods get the label and the affinity."""

import pytest

from tests.builders import GPU, engine, pod, policy, snapshot
from tests.engine.judging import FLEET, affinity, expression, patched, rule, said, verdict_of, wants
from tests.karpenter.pools import FAMILY, among, node_pool
from tests.kube.objects import quota
from webhook.engine.engine import Engine

LABEL, PREFERRED = "gpu-policy/pack", "preferredDuringSchedulingIgnoredDuringExecution"
OWN_NAMESPACE = {"labelSelector": {"matchLabels": {LABEL: "true"}}, "topologyKey": "kubernetes.io/hostname"}
ALL_NAMESPACES = OWN_NAMESPACE | {"namespaceSelector": {}}
OTHERS = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": "zone"}
NEAR = {PREFERRED: [{"weight": 1, "podAffinityTerm": OTHERS}]}
PACK = rule(pack=True)


def terms(subject, judge=None):
    """Returns the terms of the patched pod's preferred pod affinity, or None if it has not got the label."""
    judge = judge or engine(FLEET, **PACK)
    verdict = verdict_of(judge, subject)
    assert verdict.allowed
    result = patched(subject, verdict)
    assert verdict_of(judge, result).patch == []
    if result["metadata"].get("labels", {}).get(LABEL) != "true":
        assert "podAffinity" not in str(verdict.patch)
        return None
    return [each["podAffinityTerm"] for each in result["spec"]["affinity"]["podAffinity"][PREFERRED]]


def test_it_adds_the_label_and_one_term_after_the_pods_own():
    assert terms(pod()) == [ALL_NAMESPACES]
    assert terms(pod(labels={LABEL: "true"}, affinity={"podAntiAffinity": {}})) == [ALL_NAMESPACES]
    assert terms(pod(affinity={"podAffinity": NEAR}, annotations=wants(models="a100"))) == [OTHERS, ALL_NAMESPACES]


@pytest.mark.parametrize(
    "fields",
    [
        {"limits": {"cpu": 1}},
        {"nodeName": "h100"},
        {"schedulerName": "volcano"},
        {"affinity": {"podAntiAffinity": NEAR}},
        {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [OTHERS]}}},
        {"topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **OTHERS}]},
        {"labels": {LABEL: "false"}},
        {"affinity": {"podAffinity": [NEAR]}},
        {"annotations": wants(prefer_models="h100")},
        {
            "affinity": {
                "nodeAffinity": {
                    PREFERRED: [{"weight": 1, "preference": {"matchExpressions": [expression("zone", "In", "a")]}}]
                }
            }
        },
    ],
    ids=str,
)
def test_it_is_skipped_for_a_pod_with_wishes_of_its_own(fields):
    judge = engine(FLEET, **PACK)
    assert terms(pod(), judge)  # so that a plan which this pod must not share is in the cache
    assert terms(pod(**fields), judge) is None


@pytest.mark.parametrize("more", [{"mode": "warn"}, {"mode": "audit"}, {"set": {"schedulerName": "volcano"}}], ids=str)
def test_it_follows_the_rules_mode_and_scheduler(more):
    assert terms(pod(), engine(FLEET, **rule(pack=True, **more))) is None


def test_a_preference_that_tells_none_of_its_nodes_apart_is_no_obstacle():
    assert terms(pod(annotations=wants(models="h100", prefer_models="h100"))) == [ALL_NAMESPACES]
    assert terms(pod(limits={GPU: 8}, annotations=wants(prefer_models="t4"))) == [ALL_NAMESPACES]


def test_it_keeps_to_the_pods_namespace_where_a_quota_may_forbid_more():
    scoped = quota({"pods": "0"}, scopes=["CrossNamespacePodAffinity"])
    judge = engine([*FLEET, scoped, quota({"pods": "9"}, namespace="other")], **PACK)
    assert terms(pod(), judge) == [OWN_NAMESPACE]
    assert terms(pod(namespace="other"), judge) == [ALL_NAMESPACES]
    assert terms(pod(), engine(FLEET, ignoreSources=["quotas"], **PACK)) == [OWN_NAMESPACE]
    unseen = snapshot(*FLEET)
    unseen.failing.add("quotas")
    assert terms(pod(), Engine(policy(**PACK), unseen)) == [OWN_NAMESPACE]


def test_under_karpenter_it_is_skipped_for_a_pod_with_several_node_affinity_terms():
    judge = engine([*FLEET, node_pool(among(FAMILY, "g6"))], **PACK)
    either = pod(affinity=affinity([expression("zone", "In", "a")], [expression("zone", "In", "b")]))
    assert (terms(pod(), judge), terms(either, judge), terms(either)) == ([ALL_NAMESPACES], None, [ALL_NAMESPACES])


def test_a_pod_that_lacks_it_passes_validation():
    assert said(verdict_of(engine(FLEET, **PACK), pod(tolerations=[{"operator": "Exists"}]), final=True)) == []
