"""Whole cards for pods that claim their GPUs."""

from dev.dra_objects import MIG, NVIDIA, ask, claim, device_class, mig, template
from tests.dra.test_pods import H100_CARD, SLICED, gpu_node, judged, reachable
from tests.engine.judging import H100, rule, said, wants

ANY = device_class("any-gpu", f"device.driver == '{NVIDIA}'")
WHOLE = gpu_node("whole", H100_CARD, H100_CARD, label=H100)
FLEET = [ANY, *WHOLE, *SLICED]
ASKING = wants(whole_cards="true")


def test_the_pod_the_claim_or_a_rule_can_keep_it_to_whole_cards():
    either = template("t", ask(of="any-gpu"))
    assert judged(FLEET, either)[1] == ["sliced", "whole"]
    assert judged(FLEET, either, metadata={"annotations": ASKING})[1] == ["whole"]
    assert judged(FLEET, template("t", ask(of="any-gpu"), annotations=ASKING))[1] == ["whole"]
    assert judged(FLEET, either, rule(wholeCards=True))[1] == ["whole"]
    assert judged(FLEET, claim("stored", ask(of="any-gpu")), rule(wholeCards=True))[1] == ["whole"]


def test_the_claims_selector_passes_only_whole_cards_even_on_a_node_with_both():
    both = [ANY, *gpu_node("both", mig("h100", "1g.10gb", "9984Mi"), H100_CARD)]
    written = claim("c", ask(of="any-gpu"))
    assert len(reachable(both, written, {})) == 2
    assert len(reachable(both, written, rule(wholeCards=True))) == 1
    assert judged(both, template("t", ask(of="any-gpu", count=2)), rule(wholeCards=True))[0].allowed is False


def test_where_there_are_only_slices_it_is_refused():
    verdict, _ = judged([ANY, *SLICED], template("t", ask(of="any-gpu")), rule(wholeCards=True))
    assert said(verdict) == ["error never-fits"]
    assert 'rule "team" gives it whole cards' in verdict.findings[0].message


def test_a_claim_for_slices_by_name_gets_them():
    verdict, nodes = judged(FLEET, template("t", ask(of=MIG, count=2)), rule(wholeCards=True))
    assert (said(verdict), nodes) == ([], ["sliced"])


def test_several_devices_that_may_be_slices_are_warned_of():
    verdict, _ = judged(FLEET, template("t", ask(of="any-gpu", count=2)))
    assert said(verdict) == ["warning shared-gpu-count"]
    assert "gpu-policy/whole-cards" in verdict.findings[0].message
    assert said(judged(FLEET, template("t", ask(of="any-gpu", count=2), annotations=ASKING))[0]) == []
    assert said(judged(FLEET, template("t", ask(count=2)))[0]) == []
