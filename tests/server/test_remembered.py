import pytest

from tests.builders import GPU, node
from webhook.fleet import remembered
from webhook.fleet.remembered import dumps, loads, remember
from webhook.kube.node import read_node

DAY = 24 * 3600
NOW = 20_000 * DAY
VERSION_1 = """{"apiVersion":"gpu-policy/v1","kind":"RememberedShapes","nodes":[
{"lastSeen":1728000000,"metadata":{"name":"a","labels":{"zone":"b"}},"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"}]},"status":{"allocatable":{"cpu":"3920m","memory":"16Gi","nvidia.com/gpu":"7"},"capacity":{"nvidia.com/gpu":"8"}}}
]}
"""


def step(earlier, nodes, now=NOW):
    return remember(earlier, map(read_node, nodes), now, lambda seen: GPU in seen.allocatable)


def names(kept):
    return sorted(seen.node.name for seen in kept)


def t4(name, **more):
    return node(name, "Tesla-T4", 1, **more)


def test_version_1_opens_whole():
    assert dumps(loads(VERSION_1)) == VERSION_1


@pytest.mark.parametrize(
    "text", ["", "[]", '{"kind": "Other"}', VERSION_1.replace("1728000000", '"x"'), VERSION_1.replace("16Gi", "x")]
)
def test_anything_else_is_a_value_error(text):
    with pytest.raises(ValueError, match=r"."):
        loads(text)


def test_a_gpu_node_is_kept_for_seven_days():
    kept = step([], [t4("a"), node("cpu")])
    assert names(step(kept, [], NOW + 7 * DAY)) == ["a"]
    assert step(kept, [], NOW + 7 * DAY + 3600) == []


def test_a_thousand_nodes_of_one_shape_take_a_few_records_and_the_largest_is_among_them():
    nodes = [
        t4(f"n{i}", labels={"example.com/id": f"x{i}"}, has={"memory": f"{16_000_000 + i}Ki"}) for i in range(1000)
    ]
    kept = step([], [*nodes, t4("other-pool", labels={"nodepool": "b"})])
    assert len(kept) == remembered.EXAMPLES_PER_SHAPE + 1
    assert {"n999", "other-pool"} <= set(names(kept))


def test_the_size_is_bounded_and_the_newest_shapes_stay(monkeypatch):
    monkeypatch.setattr(remembered, "MAX_BYTES", 3000)
    kept = []
    for count in range(1, 40):
        kept = step(kept, [node(f"n{count}", "Tesla-T4", count)], NOW + count * 3600)
    assert 2000 < len(dumps(kept)) <= 3000
    assert [seen.node.name for seen in kept][:2] == ["n39", "n38"]


def test_replicas_that_saw_different_nodes_agree_and_then_stop_writing():
    live = [t4("live")]
    first, second = step(step([], [t4("a")]), live), step(step([], [node("b", "NVIDIA-L4", 2)]), live)
    merged = step(first + loads(dumps(second)), live)
    assert names(merged) == ["a", "b", "live"]
    assert dumps(merged) == dumps(step(second + loads(dumps(first)), live)) == dumps(step(merged, live, NOW + 60))


def test_a_node_that_was_still_starting_is_not_remembered_beside_itself():
    starting = node("a", gpus=1, taints=[{"key": "example.com/booting", "effect": "NoSchedule"}])
    assert [seen.node for seen in step(step([], [starting]), [t4("a")])] == [read_node(t4("a"))]


def test_an_autoscaler_is_kept_for_seven_days_from_the_latest_sighting_of_any_replica():
    seen = remembered.remember_autoscalers([], ["cluster-autoscaler"], NOW)
    stale = {"cluster-autoscaler": NOW - 5 * DAY}

    assert remembered.load_autoscalers('{"cluster-autoscaler": 1728000000}') == seen
    assert remembered.remember_autoscalers([seen, stale], [], NOW + 7 * DAY) == seen
    assert remembered.remember_autoscalers([seen], [], NOW + 7 * DAY + 3600) == {}


def test_what_a_node_shows_of_its_cloud_is_not_stored_so_an_older_replica_writes_the_same():
    marked = t4(
        "a", providerID="aws:///b/i-1", taints=[{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]
    )

    assert dumps(step([], [marked])) == dumps(step([], [t4("a")]))
