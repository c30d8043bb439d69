"""The annotation gpu-policy/whole-cards, the rule field wholeCards, and the warning that names them."""

import pytest

from tests.builders import GPU, engine, node, pod
from tests.engine.judging import A100_40, T4, judged, patched, rule, said, verdict_of, wants
from tests.engine.world import selects
from tests.gpus.test_shares import hami
from tests.karpenter.pools import CARD, COUNT, FAMILY, POOL, TYPE, among, node_pool

L4, GKE = "NVIDIA-L4", "cloud.google.com/gke-"
STRATEGY, REPLICAS, CARDS = "nvidia.com/gpu.sharing-strategy", "nvidia.com/gpu.replicas", "nvidia.com/gpu.count"
WHOLE = node("whole", L4, 4, labels={CARDS: 4, REPLICAS: 1, STRATEGY: "none"})
SLICED = node("shared", f"{L4}-SHARED", 4, labels={CARDS: 1, REPLICAS: 4, STRATEGY: "time-slicing"})
ON_GKE = {f"{GKE}accelerator": "nvidia-l4"}
SHARED = {
    "time-slicing": SLICED,
    "time-slicing by its suffix alone": node("shared", f"{L4}-SHARED", 4),
    "time-slicing by its replicas alone": node("shared", L4, 4, labels={REPLICAS: 4}),
    "more devices than cards": node("shared", L4, 4, labels={CARDS: 1}),
    "MPS": node("shared", L4, 4, labels={CARDS: 1, REPLICAS: 4, STRATEGY: "mps"}),
    "MIG single": node("shared", f"{A100_40}-MIG-1g.5gb", 7),
    "vGPU": node("shared", "NVIDIA-A10-4Q", 4),
    "GKE time-sharing": node("shared", gpus=4, labels={**ON_GKE, f"{GKE}gpu-sharing-strategy": "time-sharing"}),
    "GKE MIG": node(
        "shared", gpus=7, labels={f"{GKE}accelerator": "nvidia-tesla-a100", f"{GKE}gpu-partition-size": "1g.5gb"}
    ),
    "HAMi": hami(*[("NVIDIA L4", 23034)] * 4, name="shared"),
}
ASKING = wants(whole_cards="true")


def lands(subject, nodes, later=(), **fields):
    """Returns the nodes that the patched pod selects. It must then pass validation, and need no more."""
    judge = engine(nodes, **fields)
    verdict = verdict_of(judge, subject)
    assert verdict.allowed, verdict.findings
    result = patched(subject, verdict)
    again = verdict_of(judge, result, final=True)
    assert (again.allowed, again.patch) == (True, [])
    return [
        each["metadata"]["name"]
        for each in (*nodes, *later)
        if each["kind"] == "Node" and selects(result["spec"], each)
    ]


@pytest.mark.parametrize("scheme", SHARED)
def test_the_annotation_and_the_rule_keep_a_pod_off_every_kind_of_sharing(scheme):
    fleet = [WHOLE, SHARED[scheme]]
    assert lands(pod(), fleet) == ["whole", "shared"]
    assert lands(pod(annotations=ASKING), fleet) == ["whole"]
    assert lands(pod(), fleet, **rule(wholeCards=True)) == ["whole"]
    assert said(judged(pod(limits={GPU: 4}, annotations=ASKING), fleet)) == []


@pytest.mark.parametrize("scheme", SHARED)
def test_several_cards_that_may_be_fewer_are_warned_of_but_one_is_not(scheme):
    fleet = [WHOLE, SHARED[scheme]]
    assert said(judged(pod(), fleet)) == []
    verdict = judged(pod(limits={GPU: 4}), fleet)
    if scheme == "HAMi":  # it draws each share from another card
        assert said(verdict) == []
    else:
        assert said(verdict) == ["warning shared-gpu-count"]
        assert "gpu-policy/whole-cards" in verdict.findings[0].message


def test_a_pod_that_cannot_reach_the_shared_node_is_not_warned():
    assert said(judged(pod(limits={GPU: 4}, nodeSelector={STRATEGY: "none"}), [WHOLE, SLICED])) == []


@pytest.mark.parametrize("scheme", SHARED)
def test_where_every_card_is_shared_the_refusal_says_who_wants_whole_ones(scheme):
    by_author = judged(pod(annotations=ASKING), [SHARED[scheme]])
    assert said(by_author) == ["error never-fits"]
    assert "Remove gpu-policy/whole-cards" in by_author.findings[0].message
    by_rule = judged(pod(), [SHARED[scheme]], **rule(wholeCards=True))
    assert (said(by_rule), by_rule.findings[0].rule) == (["error never-fits"], "team")
    assert "shares its cards" in by_rule.findings[0].message


def test_a_refusal_offers_no_shared_node():
    verdict = judged(pod(limits={GPU: 4}, annotations=ASKING), [node("small", T4, 1), SLICED])
    assert "share their cards" in verdict.findings[0].message
    verdict = judged(pod(annotations=wants(models="l4") | ASKING), [node("t4", T4, 1), SLICED])
    assert verdict.findings[0].message.endswith("These have whole cards: t4.")


def test_a_node_that_comes_later_is_ruled_out_only_if_it_shows_sharing():
    later = [SLICED, node("new", T4, 1)]
    assert lands(pod(annotations=ASKING), [WHOLE], later) == ["whole", "new"]
    assert lands(pod(annotations=ASKING), [node("cpu"), node_pool(among(FAMILY, "g6"))], [SLICED]) == ["cpu"]
    gke = [node("whole", gpus=4, labels=ON_GKE)]
    assert lands(pod(annotations=ASKING), gke, [SHARED["GKE time-sharing"], SHARED["GKE MIG"]]) == ["whole"]


def test_whole_cards_beside_slices_or_renamed_replicas_count():
    mixed = node("mixed", A100_40, 2, has={"nvidia.com/mig-1g.5gb": 7})
    renamed = node("renamed", L4, 2, has={f"{GPU}.shared": 8}, labels={REPLICAS: 4, STRATEGY: "time-slicing"})
    assert lands(pod(annotations=ASKING), [mixed, renamed, SLICED]) == ["mixed", "renamed"]


@pytest.mark.parametrize(
    ("limits", "only"),
    [
        ({"nvidia.com/mig-1g.5gb": 1}, node("n", A100_40, has={"nvidia.com/mig-1g.5gb": 7})),
        ({f"{GPU}.shared": 1}, node("n", L4, has={f"{GPU}.shared": 8}, labels={REPLICAS: 4})),
        ({GPU: 1, "nvidia.com/gpumem": 4000}, hami(("NVIDIA L4", 23034), name="n")),
    ],
)
def test_a_pod_that_asks_for_a_part_of_a_card_by_name_gets_it(limits, only):
    assert lands(pod(limits=limits), [only], **rule(wholeCards=True)) == ["n"]


def test_a_default_model_yields_if_its_cards_are_all_shared():
    fleet = [node("t4", T4, 1), SLICED]
    assert lands(pod(annotations=ASKING), fleet, **rule(defaultModels="l4")) == ["t4"]


def test_no_pod_gets_round_the_rule():
    fields = rule(wholeCards=True)
    assert lands(pod(annotations=wants(whole_cards="false")), [WHOLE, SLICED], **fields) == ["whole"]
    assert said(judged(pod(nodeName="shared"), [WHOLE, SLICED], **fields)) == ["error never-fits"]
    assert said(judged(pod(), [WHOLE, SLICED], final=True, **fields)) == ["error placement-undone"]
    assert said(judged(pod(annotations=ASKING), [WHOLE, SLICED], final=True)) == ["error placement-undone"]


def test_the_rule_follows_its_mode():
    assert lands(pod(), [WHOLE, SLICED], **rule(wholeCards=True, mode="warn")) == ["whole", "shared"]
    assert said(judged(pod(), [SLICED], **rule(wholeCards=True, mode="warn"))) == ["warning never-fits"]
    assert judged(pod(annotations=ASKING), [WHOLE, SLICED], mode="audit").patch == []


def test_the_annotation_is_true_or_false():
    assert lands(pod(annotations=wants(whole_cards=" True")), [WHOLE, SLICED]) == ["whole"]
    assert lands(pod(annotations=wants(whole_cards="false")), [WHOLE, SLICED]) == ["whole", "shared"]
    assert said(judged(pod(annotations=wants(whole_cards="4")), [WHOLE])) == ["error invalid-annotation"]


def test_karpenter_is_kept_from_a_pool_whose_nodes_all_share_and_still_launches_from_another():
    pools = [node_pool(among(FAMILY, "g6"), name=name) for name in ("sliced", "plain")]
    seen = node("seen", gpus=4, labels={POOL: "sliced", TYPE: "g6.xlarge", CARD: "l4", COUNT: 1})
    verdict = judged(pod(annotations=ASKING), [seen, *pools])
    assert said(verdict) == []
    assert {each.node.name for each in verdict.context.fleet.candidates_in(verdict.fit.nodes)} == {"plain"}
    assert f"{POOL} NotIn [sliced]" in verdict.mutation.additions[-1].describe()
