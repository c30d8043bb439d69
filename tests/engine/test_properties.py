"""What must hold of every pod, policy and fleet."""

import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import engine, policy, snapshot
from tests.engine import world
from tests.engine.judging import patched, said, verdict_of
from tests.engine.world import has_room, is_permitted, selects
from webhook.engine.engine import Engine

examples = settings(max_examples=150)


def engine_for(fleet, fields):
    return engine([machine.node for machine in fleet], **fields)


@examples
@given(world.fleets(), world.any_policies, world.pods)
def test_an_admitted_pod_needs_no_second_patch_and_passes_validation(fleet, fields, pod):
    judge = engine_for(fleet, fields)
    first = verdict_of(judge, pod)
    result = patched(pod, first)

    assert verdict_of(judge, result).patch == []
    final = verdict_of(judge, result, final=True)
    assert final.allowed == first.allowed, (first.findings, final.findings, first.patch)


@examples
@given(world.fleets(), world.any_policies, world.pods)
def test_a_patch_only_narrows_and_changes_nothing_else(fleet, fields, pod):
    before = copy.deepcopy(pod)
    verdict = verdict_of(engine_for(fleet, fields), pod)
    result = patched(pod, verdict)

    assert pod == before
    strangers = [{"metadata": {"name": "n9", "labels": kind.labels}} for kind in world.KINDS]
    for node in [machine.node for machine in fleet] + strangers:
        assert selects(pod["spec"], node) or not selects(result["spec"], node)
    assert keeps(without(pod, "schedulerName"), result)
    assert pod["spec"].get("schedulerName") != "mine" or result["spec"]["schedulerName"] == "mine"
    ours = ("tolerations", "nodeSelector", "affinity", "schedulerName", "runtimeClassName", "annotations")
    assert without(result, *ours) == without(pod, *ours)
    if pod["spec"].keys() & {"schedulingGates", "nodeName"}:
        assert result["spec"].get("nodeSelector") == pod["spec"].get("nodeSelector")
    if "nodeName" in pod["spec"]:
        assert result["spec"].get("affinity") == pod["spec"].get("affinity")


def without(pod, *keys):
    return {**pod, **{part: {k: v for k, v in pod[part].items() if k not in keys} for part in ("metadata", "spec")}}


def keeps(old, new):
    """Whether all that was written is still there, in its place."""
    if isinstance(old, dict):
        return all(key in new and keeps(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(new) >= len(old) and all(map(keeps, old, new))
    return old is None or old == new


@examples
@given(world.fleets(), world.enforcing_policies, world.pods)
def test_an_admitted_pod_reaches_no_node_that_is_ruled_out(fleet, fields, pod):
    judge = engine_for(fleet, fields)
    verdict = verdict_of(judge, pod)
    unpatched = verdict_of(judge, pod, final=True)
    result = patched(pod, verdict)

    for kind, node in fleet:
        if has_room(pod["spec"], node) and not is_permitted(kind, pod, fields["rules"]):
            assert not (verdict.allowed and selects(result["spec"], node)), (node, verdict.patch, said(verdict))
            assert not (unpatched.allowed and selects(pod["spec"], node) and not node["spec"]["taints"]), node


@examples
@given(world.fleets(), world.restricting_policies, world.pods)
def test_no_permitted_node_is_lost_and_a_pod_that_has_one_is_admitted(fleet, fields, pod):
    verdict = verdict_of(engine_for(fleet, fields), pod)
    result = patched(pod, verdict)

    for kind, node in fleet:
        if selects(pod["spec"], node) and has_room(pod["spec"], node) and is_permitted(kind, pod, fields["rules"]):
            assert selects(result["spec"], node), (node, verdict.patch)
            if world.TEAM_TAINT not in node["spec"]["taints"]:
                assert verdict.allowed, (node, verdict.findings)
                assert verdict.fit.verdict == "fits"


@settings(max_examples=40)
@given(world.fleets(), world.any_policies, st.lists(world.pods, min_size=2, max_size=4))
def test_caches_change_no_verdict(fleet, fields, pods):
    known = policy(**fields), snapshot(*(machine.node for machine in fleet))
    cached = Engine(*known)

    for pod in pods * 2:
        ours, fresh = verdict_of(cached, pod), verdict_of(Engine(*known, cache_size=0), pod)
        assert (ours.findings, ours.fit, ours.patch) == (fresh.findings, fresh.fit, fresh.patch)
