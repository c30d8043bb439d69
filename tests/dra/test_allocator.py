from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dev.dra_objects import CLASSES, MIG, NIC, NVIDIA, PCIE_ROOT, ask, card, claim, device, device_class, mig
from dev.dra_objects import resource_slice as on
from webhook.dra.allocator import Shortfall, Wanted, allocate
from webhook.dra.budget import Budget, Undecided
from webhook.dra.claims import read_claim, read_class
from webhook.dra.inventory import Inventory
from webhook.dra.matching import Classes
from webhook.dra.search import Option, Search
from webhook.dra.slices import read_slice

GPU = f"device.attributes['{NVIDIA}']"
COUNTED = {"consumesCounters": [{"counterSet": "c"}]}
BROKEN = {"taints": [{"key": "broken", "effect": "NoSchedule"}]}
NUMA_LIST = {"numa": {"ints": [0, 1]}}
IS_H100 = f"{GPU}.productName.contains('H100')"


def known(slices, classes=CLASSES):
    nodes = {piece["spec"]["pool"]["name"]: {} for piece in slices}
    return Classes({c["metadata"]["name"]: read_class(c) for c in classes}, Inventory(map(read_slice, slices), nodes))


def groups(slices, *requests, **more):
    return allocate([Wanted(read_claim(claim("c", *requests, **more)))], known(slices), Budget())


def outcome(slices, *requests, **more):
    (group,) = groups(slices, *requests, **more)
    return group.outcome


def test_an_earlier_request_leaves_the_card_that_a_later_one_needs():
    assert outcome([on("n", card("h100"), card("t4"))], ask(), ask(IS_H100)).verdict == "fits"


def test_a_shortfall_names_the_request_and_what_the_node_has():
    found = outcome([on("n", card("h100"), card("t4"))], ask(), ask(IS_H100, count=2))

    assert (found.verdict, found.shortfall) == ("never", Shortfall(claim=0, request=1, matching=(1,)))


def test_one_more_than_a_large_node_has_is_refused_by_counting():
    assert outcome([on("n", *[card("t4")] * 30)], ask(count=16), ask(count=15)).verdict == "never"


@pytest.mark.parametrize(
    ("slices", "requests", "says"),
    [
        ([on("n", card("t4"), of=2)], [ask(count=2)], "has not published all"),
        ([on("n", card("t4"), of=2)], [ask(count="All")], "has not published all"),
        ([on("n", card("t4", name="same"), card("t4", name="same"))], [ask()], "a device twice"),
        ([on("n", card("t4", allowMultipleAllocations=True))], [ask(), ask()], "allowMultipleAllocations"),
        ([on("n", *[card("t4", **COUNTED)] * 2)], [ask(count=2)], "consumesCounters"),
        ([on("n", card("t4", **BROKEN))], [ask()], "taints"),
        ([on("n", card("t4"))], [ask(derivedAttributes=[{"name": "a/b"}])], "derivedAttributes"),
        ([on("n", card("t4"))], [ask(count=2, aFieldOfTomorrow=1)], "aFieldOfTomorrow"),
        ([on("n", card("t4", NUMA_LIST))], [ask(f"{GPU}.numa == [0, 1]")], "such as a list"),
        ([on("n", card("t4"))], [ask(), ask(adminAccess=True)], "adminAccess"),
        ([on("n", card("t4"))], [[ask(count=2), ask(count="All")]], "later alternative"),
        ([on("n", card("t4"))], [ask(f"{GPU}.index == 0")], 'no such key: "index"'),
        ([on("n", card("t4"))], [ask(f"{GPU}.cudaComputeCapability == '7.5.0'")], "semver()"),
        ([on("n", card("t4"))], [ask(f"{GPU}.cudaComputeCapability == semver('7.5')")], "not a semantic version"),
        ([on("n", card("t4"))], [ask(f"{GPU}.brand")], "neither true nor false"),
        ([on("n", card("t4"))], [ask(f"{GPU}.exists(name, {GPU}[name] == 0)")], "semver()"),
        ([on("n", card("t4"))], [ask("device.driver ==")], "Syntax error"),
    ],
)
def test_what_is_not_modelled_is_unknown(slices, requests, says):
    found = outcome(slices, *requests)

    assert found.verdict == "unknown"
    assert says in found.doubt


def share(memory):
    return ask(capacity={"requests": {"memory": memory}})


@pytest.mark.parametrize(
    ("devices", "requests", "verdict"),
    [
        ([card("t4", **COUNTED)], [ask()], "fits"),
        ([card("t4", **COUNTED)], [ask(count=2)], "never"),
        ([card("t4", **BROKEN), card("t4")], [ask()], "fits"),
        ([card("t4", **BROKEN)], [ask(count=2)], "never"),
        ([card("t4", taints=[{"key": "unmonitored", "effect": "None"}])], [ask()], "fits"),
        ([card("t4", bindingConditions=["attached"])], [ask()], "fits"),
        ([card("t4", NUMA_LIST)], [ask(IS_H100.replace("H100", "T4"))], "fits"),
        ([card("t4", allowMultipleAllocations=True)], [share("10Gi")], "fits"),
        ([card("t4", allowMultipleAllocations=True)], [share("16Gi")], "never"),
        ([card("t4", allowMultipleAllocations=True)], [share("1Gi"), share("1Gi")], "unknown"),
        ([card("t4"), card("h100")], [share("40Gi"), share("40Gi")], "never"),
    ],
)
def test_a_field_of_a_later_release_leaves_a_verdict_that_it_cannot_change(devices, requests, verdict):
    assert outcome([on("n", *devices)], *requests).verdict == verdict


def test_a_constraint_that_is_not_known_or_may_be_on_a_list_is_unknown():
    slices = [on("n", card("t4", NUMA_LIST), card("t4", NUMA_LIST))]
    for constraint in ({"matchAttribute": f"{NVIDIA}/numa"}, {"distinctAttribute": f"{NVIDIA}/type"}):
        assert outcome(slices, ask(count=2), constraints=[constraint]).verdict == "unknown"


def test_a_device_that_names_its_own_node_is_on_no_other():
    rack = on("rack", card("h100", nodeName="a"), card("t4", nodeName="b"), perDeviceNodeSelection=True)
    inventory = Inventory([read_slice(rack)], {"a": {}, "b": {}, "c": {}})

    assert {name: [p.name for p in inventory.gpus(name)] for name in inventory.nodes} == {
        "a": ["NVIDIA H100 80GB HBM3"],
        "b": ["Tesla T4"],
    }
    assert not any(reach.partial for reach in inventory.nodes.values())


def test_all_against_a_constraint_fits_nowhere_and_may_fail_the_scheduler():
    slices = [on("n", card("t4", {PCIE_ROOT: "a"}), card("t4", {PCIE_ROOT: "b"}))]

    found = outcome(slices, ask(count="All"), constraints=[{"matchAttribute": PCIE_ROOT}])

    assert (found.verdict, found.disrupts) == ("never", True)


@pytest.mark.parametrize(
    ("selectors", "fitting"),
    [
        ([], 200),
        ([IS_H100, f"{GPU}.uuid != 'GPU-7-0'"], 199),
        ([f"{GPU}.uuid in ['GPU-7-0', 'GPU-7-1', 'GPU-8-0']"], 1),
    ],
)
def test_nodes_that_a_claim_cannot_tell_apart_are_decided_once(selectors, fitting):
    slices = [on(f"n{n}", *(card("h100", {"uuid": f"GPU-{n}-{i}"}) for i in range(2))) for n in range(200)]

    found = groups(slices, ask(*selectors, count=2))

    assert len(found) <= 3
    assert sum(len(group.nodes) for group in found if group.outcome.verdict == "fits") == fitting


@pytest.mark.parametrize(
    "expression",
    [
        f"{GPU}.uuid.endsWith('1')",
        f"'x' + {GPU}.uuid == 'xGPU-1'",
        f"{GPU}['uu' + 'id'].endsWith('1')",
        f"{GPU}['\\x75uid'].endsWith('1')",
        f"{GPU}.uuid == 'GPU\\x2d1'",
        f"{GPU}.uuid == 'GPU-' + '1'",
        f"cel.bind(g, {GPU}, g['uu' + 'id'].endsWith('1'))",
        f"cel.bind(g, {GPU}, cel.bind(h, g, h['uu' + 'id'].endsWith('1')))",
        f"[{GPU}].exists(g, g['uu' + 'id'].endsWith('1'))",
        f"// it's a comment\n{GPU}.uuid == 'GPU-1'",
        f"{GPU}.uuid == '''GPU-1''' || r'x' == ''",
    ],
)
def test_however_a_selector_reads_a_value_nodes_that_differ_in_it_are_decided_apart(expression):
    slices = [on(f"n{n}", device({"type": "gpu", "uuid": f"GPU-{n}"})) for n in range(3)]

    assert [n for g in groups(slices, ask(expression)) if g.outcome.verdict == "fits" for n in g.nodes] == ["n1"]


def test_nodes_are_alike_if_their_slices_share_parents_alike():
    parents = {"a": "aa", "b": "bb", "c": "cd"}
    slices = [on(name, *(mig("a100", "1g.5gb", "4864Mi", p) for p in two)) for name, two in parents.items()]

    found = groups(slices, ask(of=MIG, count=2), constraints=[{"matchAttribute": f"{NVIDIA}/parentUUID"}])

    assert [(group.nodes, group.outcome.verdict) for group in found] == [(["a", "b"], "fits"), (["c"], "never")]


def _doubled(times):
    binds = "".join(f"cel.bind(v{i + 1}, [{', '.join([f'v{i}'] * 8)}], " for i in range(times))
    return f"cel.bind(v0, 1, {binds}v{times} == v{times}{')' * (times + 1)}"


@pytest.mark.parametrize(
    "expression",
    [
        rf"{GPU}.brand.matches('(?i)\\pL{{200}}x')",
        f"{GPU}.brand.matches('(.{{30}}){{30}}.{{30}}')",
        f"{GPU}.brand.matches('.{{' + '999}}')",
        f"matches({GPU}.brand, '.{{999}}')",
        "'aaaaaaaaaa'" + ".replace('', 'aaaaaaaaaa')" * 9 + " == ''",
        "[1, 2].all(a, [1, 2].all(b, [1, 2].all(c, [1, 2].all(d, true))))",
        "[1]" + ".map(x, [x, x, x, x, x, x])" * 12 + " == []",
        _doubled(12),
        "true || " * 1300 + "true",
    ],
)
def test_a_selector_that_could_be_slow_is_not_run(expression):
    with pytest.raises(Undecided):
        groups([on("n", card("t4"))], ask(expression))


def test_a_search_that_would_take_long_is_given_up():
    with pytest.raises(Undecided):
        groups([on("n", *[card("t4")] * 20)], *[[ask()] * 8] * 21)


def test_a_claim_that_is_allocated_fits_only_the_node_of_its_devices():
    result = {"driver": NVIDIA, "pool": "b", "device": "device-0-1"}
    held = read_claim(claim("c") | {"status": {"allocation": {"devices": {"results": [result]}}}})

    found = allocate([Wanted(held)], known([on(name, card("h100"), card("t4")) for name in "ab"]), Budget())

    assert [(g.nodes, g.outcome.verdict) for g in found] == [(["a"], "never"), (["b"], "fits")]
    assert [product.name for product in found[1].outcome.products] == ["Tesla T4"]


@pytest.mark.parametrize(
    ("of_class", "of_request", "for_gpus"),
    [
        ([f"device.driver == '{NVIDIA}'"], [], True),
        (["device.driver.endsWith('nvidia.com')"], [], True),
        (["device.driver == 'gpu.amd.com'"], [], True),
        ([f"{GPU}.index == 0"], [], True),
        ([f"device.attributes['{NIC}'].rdma"], [], False),
        ([f"device.driver != '{NVIDIA}'"], [], False),
        (["device.driver == 'compute-domain.nvidia.com'"], [], False),
        ([], [], True),
        ([], [f"device.driver == '{NIC}'"], False),
    ],
)
def test_selectors_and_not_the_name_show_that_a_request_is_for_gpus(of_class, of_request, for_gpus):
    slices = [on("n", card("t4")), on("n", device({"rdma": True}), driver=NIC)]
    (request,) = read_claim(claim("c", ask(*of_request, of="any"))).alternatives

    assert bool(known(slices, [device_class("any", *of_class)]).gpu_drivers(request, Budget())) == for_gpus


OPTIONS = st.builds(
    Option, st.just(0), st.integers(0, 63), st.sampled_from([1, 1, 2, 3, None]), st.sampled_from([(), (0,), (0, 1)])
)
VALUES = [[0b000111, 0b011000], [0b010101, 0b101010]]


@settings(max_examples=200)
@given(st.lists(st.lists(OPTIONS, min_size=1, max_size=2), min_size=1, max_size=3))
def test_the_search_agrees_with_trying_every_allocation(requests):
    def ways(option):
        bits = [1 << bit for bit in range(6) if option.devices >> bit & 1]
        return [(option, sum(some)) for some in combinations(bits, option.amount or max(len(bits), 1))]

    def is_valid(choice):
        taken = [devices for _, devices in choice]
        covered = [sum(devices for option, devices in choice if index in option.constraints) for index in (0, 1)]
        return sum(taken).bit_count() == sum(map(int.bit_count, taken)) and all(
            any(devices & value == devices for value in values) for devices, values in zip(covered, VALUES, strict=True)
        )

    possible = any(map(is_valid, product(*([way for o in request for way in ways(o)] for request in requests))))

    assert (Search(requests, VALUES, Budget()).first_unserved() is None) == possible
