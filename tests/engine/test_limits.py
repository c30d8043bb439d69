"""No author can make a review slow: below the limits the work is in line with the pod, and past them it stops."""

import cProfile
import json
import pstats
from types import SimpleNamespace

import pytest

from dev import large_objects
from dev.dra_objects import template
from dev.large_watched import limit_range_defaults
from dev.webhook_server import review_of
from tests.builders import GPU, PRODUCT, engine, node, pod, policy, snapshot
from tests.engine.judging import FLEET, H100, deployment, expression, judged, patched, rule, said, verdict_of
from tests.karpenter.pools import CATEGORY, among, node_pool
from webhook.admission.request import BadReview, read_request
from webhook.admission.validation import validate
from webhook.kube.pod import read_constraints
from webhook.kube.selectors import matches
from webhook.server.reviews import claims_to_watch_for
from webhook.server.state import State

BAN = rule(forbiddenModels=["a100", "h100"])


def validated(obj, out_of_time=bool, **request):
    return validate(read_request(json.dumps(review_of(obj, **request)).encode()), engine(FLEET, **BAN), {}, out_of_time)


def calls(obj):
    """Counting calls gives the same answer on any machine, which a clock does not."""
    update = {} if obj["kind"] == "Pod" else {"operation": "UPDATE", "oldObject": obj}
    request, judge = read_request(json.dumps(review_of(obj, **update)).encode()), engine(FLEET, **BAN)
    profile = cProfile.Profile()
    profile.runcall(validate, request, judge, {})
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("shape", large_objects.SHAPES)
def test_ten_times_the_size_is_at_most_fifteen_times_the_work(shape):
    make, size = large_objects.SHAPES[shape], 3 if shape == "unknown_models" else 40
    assert calls(make(10 * size)) <= 15 * calls(make(size))


@pytest.mark.parametrize(
    ("shape", "within", "past", "words"),
    [
        ("terms", 1000, 1001, "1,000 node affinity terms"),
        ("expressions", 9990, 10_001, "10,000 selector entries"),
        ("containers", 4000, 4001, "8,000 containers"),
        ("model_values", 1999, 2000, "2,000 different"),
        ("variables", 50_000, 70_000, "1 MiB"),
    ],
)
def test_a_gpu_pod_past_a_limit_is_too_complex_and_a_template_is_not_evaluated(shape, within, past, words):
    make = large_objects.SHAPES[shape]
    assert "error too-complex" not in said(judged(make(within)))
    verdict = judged(make(past))
    assert said(verdict) == ["error too-complex"]
    assert words in verdict.findings[0].message
    assert said(validated(deployment(make(past)))) == ["warning not-evaluated"]


def test_terms_count_as_they_would_be_multiplied_out():
    either = rule(set={"nodeSelectorTerms": [{"matchExpressions": [expression("zone", "In", z)]} for z in "ab"]})
    assert said(judged(large_objects.terms(500), **either)) == []
    verdict = judged(large_objects.terms(501), **either)
    assert (said(verdict), verdict.patch) == (["error too-complex"], [])


def test_copies_of_a_large_term_count_towards_the_size():
    options = [{"matchExpressions": [expression("rack", "NotIn", str(n))]} for n in range(8)]
    verdict = judged(large_objects.host_names(15_000), **rule(set={"nodeSelectorTerms": options}))
    assert said(verdict) == ["error too-complex"]
    assert "with its placement it would have more than 1 MiB" in verdict.findings[0].message


@pytest.mark.parametrize("limits", [{"cpu": "1"}, {GPU: "0"}])
def test_a_pod_that_needs_no_gpu_may_be_of_any_size(limits):
    assert said(judged(pod(limits=limits, affinity=large_objects.terms(2000)["spec"]["affinity"]))) == []


def test_size_is_no_way_round_a_rule():
    enforced = {"mode": "warn", **rule(mode="enforce", forbiddenModels="t4")}
    assert said(judged(large_objects.terms(1001), **enforced)) == ["error too-complex"]
    assert said(judged(large_objects.terms(1001), mode="warn")) == ["warning too-complex"]
    sharing = pod(
        limits={}, annotations={"gpu-fraction": "0.5"}, affinity=large_objects.terms(1001)["spec"]["affinity"]
    )
    assert said(judged(sharing)) == ["error too-complex"]
    taking = large_objects.variables(70_000)
    taking["spec"]["containers"][0].update(resources={})
    taking["spec"]["containers"][0]["env"].append({"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"})
    assert said(judged(taking)) == ["warning visible-devices"]


def test_a_ban_on_many_terms_is_shortened_and_still_holds_for_the_known_slices():
    sliced = f"{H100}-MIG-1g.10gb"
    made, nodes = large_objects.terms(400), [*FLEET, node("sliced", sliced, 7)]
    placed = patched(made, judged(made, nodes, **BAN))
    assert len(json.dumps(placed)) < 2**19
    assert said(judged(placed, nodes, final=True, **BAN)) == []
    ways = read_constraints(placed["spec"], ()).matchable_terms
    reached = [v for v in (sliced, H100, f"{H100}-SHARED", "Tesla-T4") if any(matches(w, {PRODUCT: v}) for w in ways)]
    assert reached == ["Tesla-T4"]


@pytest.mark.parametrize("field", ["forbiddenModels", "allowedModels"])
def test_what_we_add_for_the_whole_catalogue_is_within_the_limits(field):
    widest = rule(maxGpuMemory=300 if field == "allowedModels" else None, **{field: list(policy().catalogue.models)})
    placed = patched(pod(), judged(pod(), None, **widest))
    assert "affinity" in placed["spec"]
    assert said(judged(placed, None, final=True, **widest)) == []


def test_a_workload_past_a_limit_is_admitted_and_says_so():
    (finding,) = validated(large_objects.refused_templates(1001)).findings
    assert (finding.code, finding.severity) == ("not-evaluated", "warning")


def test_what_is_judged_before_the_time_is_up_counts():
    answers = iter([False, False, True])
    decision = validated(large_objects.refused_templates(5), lambda: next(answers))
    assert [finding.code for finding in decision.findings] == ["never-fits", "never-fits", "not-evaluated"]


def test_an_update_is_not_refused_for_lack_of_time_to_judge_what_it_replaces():
    made, answers = large_objects.refused_templates(2), iter([False, False])
    assert validated(made, lambda: next(answers, True), operation="UPDATE", oldObject=made).allowed


def test_a_body_of_too_many_tiny_lists_is_not_parsed():
    with pytest.raises(BadReview, match="400,000 lists and mappings"):
        validated(large_objects.empty_lists(400_001))


def test_one_check_reports_a_bounded_number_of_findings():
    made = pod(containers=[{"name": f"c{n}", "image": "x", "resources": {"limits": {GPU: "0.5"}}} for n in range(100)])
    assert said(judged(made)) == ["error fractional-gpu"] * 20


def test_a_long_selector_costs_no_more_under_node_pools_than_without():
    pools = [node_pool(among(CATEGORY, "g"), name=f"pool-{number}") for number in range(3)]

    def calls_with(*more):
        judge, profile = engine([*FLEET, *more], **BAN), cProfile.Profile()
        verdict = profile.runcall(verdict_of, judge, large_objects.selector_keys(2000))
        return verdict.allowed, pstats.Stats(profile).total_calls

    (allowed, with_pools), (_, without) = calls_with(*pools), calls_with()
    assert allowed
    assert with_pools < 1.5 * without


def test_finding_the_claims_that_a_workload_names_gives_it_no_defaults():
    """That walk has no limit on its time, so it must cost the same under any LimitRange."""
    body = json.dumps(review_of(large_objects.claiming_templates(100))).encode()

    def calls(*more):
        state = State(policy(), snapshot(*FLEET, template("gpu"), *more), "gpu-policy")
        state.watch = SimpleNamespace(namespaces={}, current=lambda kind, key: None)
        profile = cProfile.Profile()
        named = profile.runcall(claims_to_watch_for, state, read_request(body), body)
        assert sorted(key for _, key in named) == ["default/absent", "default/gpu"]
        return pstats.Stats(profile).total_calls

    assert calls(limit_range_defaults(500)) < 1.1 * calls()
