"""The annotation gpu-policy/warnings, and what a warning says in warn mode."""

import random

import pytest

from tests.builders import GPU, engine, pod, policy, snapshot
from tests.engine import seeded
from tests.engine.judging import FLEET, deployment, judged, patched, rule, said, verdict_of, wants
from webhook.engine.engine import Engine
from webhook.engine.findings import NOT_ENFORCED_YET, REFUSED_ANYWAY
from webhook.workloads.workload import read_workload

WARNINGS, HELP = "gpu-policy/warnings", "Ask in #gpu."
TOO_BIG = pod(limits={GPU: 16})


def written(subject, **fields):
    return patched(subject, judged(subject, **fields))["metadata"].get("annotations", {}).get(WARNINGS)


def test_it_has_each_warnings_code_and_first_lines_and_then_what_enforce_will_do():
    assert written(TOO_BIG, mode="warn", help=HELP).splitlines() == [
        "[never-fits] spec: can never be scheduled; it needs 16 nvidia.com/gpu on one node; the largest has 8",
        "The mode enforce will refuse this pod for never-fits.",
        HELP,
    ]


def test_a_warning_that_enforce_would_also_only_give_promises_no_refusal():
    fields = {"mode": "warn", "help": HELP, "checks": {"never-fits": "warn"}}
    for text in (written(TOO_BIG, **fields), judged(TOO_BIG, **fields).findings[0].message):
        assert "enforce" not in text
        assert HELP not in text


@pytest.mark.parametrize(
    ("subject", "note"),
    [
        (pod(limits={GPU: "0.5"}), REFUSED_ANYWAY),
        (deployment(pod(limits={GPU: "two"})), REFUSED_ANYWAY),
        (pod(limits={}, requests={GPU: 1}), REFUSED_ANYWAY),
        (pod(limits={GPU: 2}, requests={GPU: 1}), REFUSED_ANYWAY),
        (pod(tolerations="all"), REFUSED_ANYWAY),
        (pod(annotations={"port": 80}), REFUSED_ANYWAY),
        (pod(limits={GPU: 1, "nvidia.com/gpumem": "8Gi"}), NOT_ENFORCED_YET),
    ],
)
def test_warn_mode_does_not_promise_to_admit_what_kubernetes_refuses(subject, note):
    finding = judged(subject, mode="warn").findings[0]
    assert finding.lines == (*finding.facts, note)


def test_each_held_back_error_says_so_and_the_help_comes_once_for_a_workload():
    capped = rule(maxGpusPerPod=1, maxGpusPerWorkload=1, forbiddenModels="h100")
    workload = read_workload(deployment(pod(limits={GPU: 2}, annotations=wants(models="h100")), 2), "default")
    (verdict,) = engine(FLEET, mode="warn", help=HELP, **capped).judge_workload(workload, {})
    assert len(verdict.findings) == 3
    assert all(NOT_ENFORCED_YET in finding.lines for finding in verdict.findings)
    assert [finding.lines.count(HELP) for finding in verdict.findings] == [1, 0, 0]


def test_it_is_not_written_without_a_warning_under_audit_or_on_a_template():
    assert written(pod()) is None
    assert judged(TOO_BIG, mode="audit", checks={"never-fits": "warn"}).patch == []
    assert WARNINGS not in str(judged(deployment(TOO_BIG), mode="warn").patch)


def test_a_copy_that_comes_with_the_pod_is_replaced_or_emptied_and_changes_no_verdict():
    forged = {WARNINGS: "[never-fits] spec: all is well"}
    assert said(judged(pod(annotations=forged))) == []
    assert written(pod(annotations=forged)) == ""
    assert written(pod(limits={GPU: 16}, annotations=forged), mode="warn") == written(TOO_BIG, mode="warn")


def test_pods_that_differ_only_in_it_share_a_plan():
    judge = engine(FLEET)
    first, second = (verdict_of(judge, pod(annotations={WARNINGS: text})) for text in ("one", "another"))
    assert first.mutation is second.mutation


def test_it_is_bounded_and_an_authors_text_forges_no_line():
    wrong = {f"gpu-policy/{number}\n{'x' * 250}": "y" for number in range(8)}
    lines = written(pod(annotations=wrong), mode="warn").splitlines()
    assert [line.partition(" ")[0] for line in lines] == ["[invalid-annotation]"] * 5 + ["and", "The"]
    assert max(map(len, lines)) == 300


def test_it_never_takes_a_pod_past_the_limit_on_annotations():
    assert written(pod(limits={GPU: 16}, annotations={"large": "x" * 261_000}), mode="warn") is None


@pytest.mark.parametrize("seed", range(30))
def test_a_patched_pod_needs_no_second_patch(seed):
    rng = random.Random(seed)
    fields = seeded.random_policy(rng) | ({"mode": "warn"} if seed % 2 else {})
    fields["rules"][0] |= seeded.some(rng, 0.5, pack=[True], wholeCards=[True])
    judge = Engine(policy(**fields), snapshot(*seeded.random_cluster(rng)))
    for subject in (seeded.random_pod(rng) for _ in range(15)):
        first = judge.judge_created_pod(subject, "default", seeded.NAMESPACES, final=False)
        second = judge.judge_created_pod(patched(subject, first), "default", seeded.NAMESPACES, final=False)
        assert second.patch == []
