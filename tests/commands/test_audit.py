import copy
import json

import jsonpatch
import pytest

from tests.builders import GPU, GPU_TAINT, PRODUCT, cli, engine, node, pod, policy, policy_text, write
from tests.commands.running import owned_by, replica, running, workload
from webhook.running.workloads import Trimmer
from webhook.workloads.workload import read_workload

A100, T4, L4 = "NVIDIA-A100-SXM4-40GB", "Tesla-T4", "NVIDIA-L4"
TEAM = {"key": "team", "value": "vision", "effect": "NoSchedule"}
FLEET = [
    node("a100-1", A100, 8, taints=[GPU_TAINT], labels={"pool": "big"}),
    node("a100-2", A100, 8, taints=[GPU_TAINT, TEAM], labels={"pool": "big"}),
    node("l4-1", L4, 2, taints=[GPU_TAINT], labels={"pool": "small"}),
    node("t4-1", T4, 2, taints=[GPU_TAINT], labels={"pool": "small"}),
]
NO_T4 = {"forbiddenModels": ["t4"]}
WANTS_T4 = {"annotations": {"gpu-policy/models": "t4"}}


def rules(*fields):
    return {"rules": [{"name": "team", **rule} for rule in fields]}


def admitted(made, under):
    """The pod as the webhook let it in, and the scheduler then bound it."""
    made = copy.deepcopy(made)
    bound = made["spec"].pop("nodeName")
    verdict = engine(FLEET, **under).judge(read_workload(made, "default").templates[0], {})
    assert verdict.allowed
    patched = jsonpatch.apply_patch(made, verdict.patch)
    patched["spec"]["nodeName"] = bound
    return patched


@pytest.fixture
def audit(tmp_path):
    def run(objects, new, old=None, *flags, nodes=FLEET):
        for flag, fields in (("policy", new), ("baseline", old)):
            if fields is not None:
                (tmp_path / f"{flag}.yaml").write_text(policy_text(**fields))
                flags += (f"--{flag}", tmp_path / f"{flag}.yaml")
        if nodes:
            flags += ("--nodes", write(tmp_path / "nodes.json", *nodes))
        return cli("audit", write(tmp_path / "dump.json", {"kind": "List", "items": objects}), *flags)

    return run


@pytest.fixture
def changes(audit):
    """The exit status, and each change as its owner, its type and its first line."""

    def run(objects, new, old=None, **given):
        done = audit(objects, new, old, "-o", "json", **given)
        return done.exit_code, [
            (f"{owner['kind']} {owner['name']}", change["type"], change["code"] or change["message"].split("\n")[0])
            for owner in json.loads(done.stdout)["owners"]
            for change in owner["changes"]
        ]

    return run


@pytest.mark.parametrize("old", [None, {}])
@pytest.mark.parametrize("with_workload", [True, False])
def test_replicas_are_reported_once_under_their_owner(changes, old, with_workload):
    objects = [admitted(replica("web", number, "t4-1", **WANTS_T4), {}) for number in (1, 2)]
    objects += [workload("web", **WANTS_T4)] * with_workload
    assert changes(objects, rules(NO_T4), old) == (
        1,
        [
            ("Deployment web", "refused", "forbidden-model"),
            ("Deployment web", "forbidden-card", '2 pods on t4, which rule "team" rules out'),
        ],
    )


@pytest.mark.parametrize("old", [None, {}])
def test_a_pod_that_chose_nothing_is_moved_and_not_refused_for_its_node(changes, old):
    assert changes([admitted(running("x", "t4-1"), {})], rules(NO_T4), old) == (
        1,
        [
            ("Pod x", "forbidden-card", '1 pod on t4, which rule "team" rules out'),
            ("Pod x", "moved", "loses t4-1 (t4); keeps a100-1, l4-1 (a100-40gb, l4)"),
        ],
    )


RULES = [
    {},
    NO_T4,
    {"allowedModels": ["a100", "l4"]},
    {"defaultModels": ["a100"]},
    {"defaultModels": ["a100", "l4"], "preferredModels": ["l4"]},
    {"set": {"nodeSelector": {"pool": "big"}, "tolerations": [TEAM]}, **NO_T4},
    {"set": {"schedulerName": "volcano", "runtimeClassName": "nvidia", "annotations": {"queue": "a"}}},
]


def affinity(*values):
    terms = [{"matchExpressions": [{"key": PRODUCT, "operator": "In", "values": list(values)}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


AUTHORS = [
    {},
    {"annotations": {"gpu-policy/models": "a100, t4"}},
    {"nodeSelector": {PRODUCT: A100}},
    {"affinity": affinity(A100, T4)},
]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("with_baseline", [True, False])
def test_the_policy_in_force_changes_nothing(changes, rule, with_baseline):
    objects = []
    for number, fields in enumerate(AUTHORS):
        made = [running(f"bare-{number}", "a100-1", **fields), replica(f"web-{number}", 1, "a100-1", **fields)]
        objects += [workload(f"web-{number}", **fields), *(admitted(each, rules(rule)) for each in made)]
    assert changes(objects, rules(rule), rules(rule) if with_baseline else None) == (0, [])


@pytest.mark.parametrize("old", RULES)
@pytest.mark.parametrize("new", [{"forbiddenModels": ["a100"]}, {"set": {"nodeSelector": {"pool": "small"}}}])
def test_a_pod_alone_gives_the_same_answer_as_its_template(changes, old, new):
    pods = [admitted(replica(f"web-{n}", 1, "a100-1", **fields), rules(old)) for n, fields in enumerate(AUTHORS)]
    workloads = [workload(f"web-{n}", **fields) for n, fields in enumerate(AUTHORS)]
    expected = changes(pods + workloads, rules(new), rules(old))
    assert expected[1]
    assert changes(pods, rules(new), rules(old)) == expected


@pytest.mark.parametrize("with_baseline", [True, False])
def test_a_default_that_we_added_is_not_the_pods_own_choice(changes, with_baseline):
    old, new = rules({"defaultModels": ["t4"]}), rules({"defaultModels": ["l4"]})
    found = changes([admitted(running("x", "t4-1"), old)], new, old if with_baseline else None)
    assert found == (0, [("Pod x", "moved", "loses t4-1 (t4)"), ("Pod x", "moved", "gains l4-1 (l4)")])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"set": {"schedulerName": "volcano"}}, "schedulerName is volcano (was default-scheduler)"),
        ({"set": {"annotations": {"queue": "a"}}}, "annotation queue is a (was unset)"),
        ({"set": {"tolerations": [TEAM]}}, "gains a100-2 (a100-40gb)"),
        ({"preferredModels": ["l4", "t4"]}, "prefers l4, then t4 (was no card)"),
    ],
)
def test_other_changes_of_placement_are_named(changes, rule, message):
    assert changes([workload("web")], rules(rule)) == (0, [("Deployment web", "moved", message)])


def test_another_wording_of_the_same_nodes_is_no_change(changes):
    assert changes([workload("web")], rules({"allowedModels": ["a100", "l4"]}), rules(NO_T4)) == (0, [])


def test_what_the_baseline_refuses_too_is_only_counted(audit):
    done = audit([admitted(running("x", "t4-1", **WANTS_T4), {})], rules(NO_T4), rules(NO_T4))
    assert done.exit_code == 0
    assert done.stdout.endswith("no change; 1 refused or on a forbidden card under the baseline too\n")


def test_a_lifted_refusal_is_reported(changes):
    assert changes([workload("web", **WANTS_T4)], {}, rules(NO_T4)) == (
        0,
        [("Deployment web", "admitted", "forbidden-model")],
    )


def test_a_rule_in_warn_mode_breaks_nothing(audit, changes):
    objects, new = [admitted(running("x", "t4-1", **WANTS_T4), {})], {"mode": "warn", **rules(NO_T4)}
    assert changes(objects, new, {}) == (0, [("Pod x", "warned", "forbidden-model")])
    assert 'try `mode: enforce` for "team"' in audit(objects, new).stderr


def test_a_workload_scaled_to_zero_is_judged_as_its_next_pod(changes):
    idle = workload("web", replicas=0, limits={GPU: 8})
    assert changes([idle], rules({"allowedModels": ["l4"]}), {}) == (1, [("Deployment web", "refused", "never-fits")])


def test_what_will_not_start_again_is_left_out(changes):
    done = {
        **workload("done", "Job", "batch/v1", **WANTS_T4),
        "status": {"conditions": [{"type": "Complete", "status": "True"}]},
    }
    earlier = owned_by(workload("web-1", "ReplicaSet", replicas=0, **WANTS_T4), "Deployment", "web")
    exempt = running("plugin", "t4-1", namespace="kube-system", **WANTS_T4)
    assert changes([done, earlier, exempt, running("x", "t4-1", "Succeeded", **WANTS_T4)], rules(NO_T4)) == (0, [])


def test_the_template_says_what_starts_next_and_not_an_old_pod(changes):
    objects = [replica("web", 1, "a100-1", limits={GPU: 8}), workload("web", limits={GPU: 2})]
    assert changes(objects, rules({"maxGpusPerPod": 4}), {}) == (0, [])


def test_a_workload_of_an_unknown_operator_is_judged_under_it(changes):
    made = owned_by(workload("model", **WANTS_T4), "Server", "llm", "example.com/v1")
    assert changes([made], rules(NO_T4)) == (1, [("Server llm", "refused", "forbidden-model")])


def test_owners_in_a_circle_do_not_hang_it(changes):
    first, second = (owned_by(workload(a), "Deployment", b) for a, b in ("ab", "ba"))
    assert changes([first, second, replica("a", 1, "l4-1")], {}, {}) == (0, [])


def test_a_rule_may_select_by_a_label_that_the_controller_adds(changes):
    made = owned_by(running("job-x", "a100-1", labels={"job-name": "job"}), "Job", "job", "batch/v1")
    new = rules({"match": {"podSelector": {"matchLabels": {"job-name": "job"}}}, "maxGpusPerPod": 0})
    assert changes([workload("job", "Job", "batch/v1"), made], new, {}) == (
        1,
        [("Job job", "refused", "too-many-gpus")],
    )


def test_namespace_labels_come_from_the_dump_or_are_asked_for(audit):
    new = rules({"match": {"namespaceSelector": {"matchLabels": {"tier": "free"}}}, "maxGpusPerPod": 0})
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"tier": "free"}}}
    assert audit([pod(), namespace], new).exit_code == 1
    assert "not applied in default" in audit([pod()], new).stderr


def test_without_a_fleet_the_constraints_are_compared(changes):
    found = changes([workload("web")], rules({"set": {"nodeSelector": {"pool": "big"}}}), {}, nodes=None)
    assert found == (0, [("Deployment web", "moved", "now requires pool=big")])


@pytest.mark.parametrize(
    "record", ["{", "[]", '{"added": 3}', '{"added": ["affinity", "nodeSelector"], "rules": [{}]}']
)
def test_a_forged_record_does_not_hide_a_forbidden_card(changes, record):
    status, found = changes([running("x", "t4-1", annotations={"gpu-policy/applied": record})], rules(NO_T4))
    assert (status, found[0][1]) == (1, "forbidden-card")


VISIBLE = [{"name": "main", "image": "app", "env": [{"name": "A"}, {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}]


@pytest.mark.parametrize(
    "fields",
    [
        *AUTHORS,
        {"containers": VISIBLE},
        {"annotations": {"gpu_policy/model": "t4", "note": "x"}},
        {"limits": {}, "annotations": {"gpu-fraction": "0.5", "gpu-fraction-num-devices": "9"}},
        {"limits": {}, "resourceClaims": [{"name": "card"}]},
        {"limits": {"nvidia.com/gpus": 1}},
        {"labels": {"size": "small", "gpu-policy/models": "t4"}, "limits": {GPU: 2}},
        {"overhead": {"cpu": 99}},
        {"resources": {"requests": {"cpu": 99}}},
        {
            "initContainers": [
                {"name": "side", "image": "app", "restartPolicy": "Always", "resources": {"limits": {GPU: 8}}}
            ]
        },
        {"schedulingGates": [{"name": "wait"}], "annotations": {"gpu-policy/models": "l4"}},
        {"tolerations": "all"},
    ],
)
def test_an_outline_gets_the_verdict_of_the_whole_pod(fields):
    small = {"name": "small", "match": {"podSelector": {"matchLabels": {"size": "small"}}}, "maxGpusPerPod": 1}
    given = {"rules": [small, {"name": "all", **NO_T4}]}
    (whole,) = read_workload(pod(**fields), "default").templates
    judge = engine(FLEET, **given)
    spec = judge.read(whole)
    verdicts = [judge.judge_pod(each, {}) for each in (spec, Trimmer([policy(**given)]).trim(spec))]
    assert len({(*v.findings, *(v.mutation.additions if v.mutation else ())) for v in verdicts}) == 1


def test_a_bad_file_does_not_hide_the_rest(audit, tmp_path):
    (tmp_path / "bad.yaml").write_text("kind: Pod\n\tspec: {}\n")
    done = audit([pod("[red]x\x1b[2J", **WANTS_T4)], rules(NO_T4), None, "--pods", tmp_path / "bad.yaml")
    assert done.exit_code == 2
    assert "bad.yaml:2: not valid YAML" in done.stderr
    assert done.stdout.startswith("Pod default/[red]x\\x1b[2J\n  refused:")


def test_text_that_is_not_unicode_is_still_judged(changes):
    odd = pod(annotations={"gpu-policy/models": "\ud800"})
    assert changes([odd], {}) == (1, [("Pod pod", "refused", "unknown-model")])


def test_something_to_audit_is_needed(tmp_path):
    done = cli("audit", "--policy", tmp_path / "policy.yaml", "--nodes", tmp_path / "nodes.yaml")
    assert done.exit_code == 2
    assert "--nodes needs files" in done.stderr


def test_the_empty_output_of_a_failed_kubectl_is_no_clean_audit():
    result = cli("audit", "-", "--policy", "policies/default.yaml", stdin="")
    assert result.exit_code == 2
    assert "the file is empty" in result.stderr


def test_our_selector_on_an_instance_type_is_not_the_pods_own_choice(changes):
    types = {"t4-1": "g4dn.xlarge", "l4-1": "g6.xlarge"}
    nodes = [node(name, gpus=1, labels={"node.kubernetes.io/instance-type": each}) for name, each in types.items()]
    made = running("x", "t4-1")
    del made["spec"]["nodeName"]
    verdict = engine(nodes, **rules({"allowedModels": ["t4"]})).judge(read_workload(made, "default").templates[0], {})
    made = jsonpatch.apply_patch(made, [*verdict.patch, {"op": "add", "path": "/spec/nodeName", "value": "t4-1"}])

    assert {kind for _, kind, _ in changes([made], rules(NO_T4), nodes=nodes)[1]} == {"forbidden-card", "moved"}


def test_an_annotation_that_is_not_text_is_reported_though_no_rule_reads_it(changes):
    assert changes([pod(annotations={"port": 8080})], {}) == (1, [("Pod pod", "refused", "invalid-field")])
