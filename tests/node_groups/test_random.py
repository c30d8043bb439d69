"""Random fleets, policies and pods, with and without groups whose shape people have written."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import PRODUCT
from tests.engine import world
from tests.engine.judging import H100, judged
from tests.node_groups.objects import compute_class, gpu, machine_deployment, machine_set, status

GROUPS = [
    machine_deployment(),
    machine_deployment(name="labelled", gpu_count="8", labels=f"zone=a,{PRODUCT}={H100}", taints="team=a:NoSchedule"),
    machine_set(),
    compute_class(gpu(), gpu("nvidia-h100-80gb", 8)),
]


@settings(max_examples=60)
@given(world.fleets(), world.any_policies, world.pods, st.lists(st.sampled_from(GROUPS), min_size=1, max_size=3))
def test_a_group_that_a_pod_does_not_select_never_costs_it_its_place(machines, policy, pod, groups):
    cluster = [*(machine.node for machine in machines), status()]
    before, after = judged(pod, cluster, **policy), judged(pod, [*cluster, *groups], **policy)

    assert after.allowed or not before.allowed
