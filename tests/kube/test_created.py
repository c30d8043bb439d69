import copy

import pytest

from tests.builders import GPU, pod
from tests.kube.objects import limit_range, runtime_class
from webhook.kube.created import as_created
from webhook.kube.limit_range import MOST_STEPS, read_limit_range
from webhook.kube.runtime_class import read_runtime_class

KATA = runtime_class(
    overhead={"cpu": "250m"}, nodeSelector={"pool": "a"}, tolerations=[{"key": "kata", "operator": "Exists"}]
)


def created(spec, *ranges, runtime=None):
    return as_created(spec, ("spec",), list(map(read_limit_range, ranges)), runtime and read_runtime_class(runtime))


@pytest.mark.parametrize(
    ("item", "own", "expected"),
    [
        ({"max": {GPU: 8}}, {}, {"limits": {GPU: "8"}, "requests": {GPU: "8"}}),
        ({"min": {"cpu": 1}}, {}, {"requests": {"cpu": "1"}}),
        ({"default": {"cpu": 2}, "min": {"cpu": 1}}, {}, {"limits": {"cpu": "2"}, "requests": {"cpu": "2"}}),
        ({"default": {"cpu": 2}}, {"requests": {"cpu": 1}}, {"limits": {"cpu": "2"}, "requests": {"cpu": 1}}),
        ({"defaultRequest": {"cpu": 1}}, {"limits": {"cpu": 4}}, {"limits": {"cpu": 4}}),
        ({"type": "Pod", "max": {"cpu": 1}}, {}, {}),
    ],
)
def test_a_container_gets_the_defaults_that_it_lacks(item, own, expected):
    spec = {key: [{"name": key, "resources": own}] for key in ("initContainers", "containers")}
    assert [containers[0]["resources"] for containers in created(spec, limit_range(**item)).spec.values()] == [
        expected
    ] * 2


@pytest.mark.parametrize("amounts", [(1, 2), (2, 1)])
def test_of_two_defaults_the_lesser_is_taken_and_marked(amounts):
    found = created(pod()["spec"], *(limit_range(f"gives-{cpu}", defaultRequest={"cpu": cpu}) for cpu in amounts))
    assert list(found.defaults.values()) == [("gives-1", 1000, True)]


def test_the_given_spec_is_never_changed_and_is_returned_if_nothing_applies():
    spec, sizes = pod(tolerations=[{"key": "own"}], nodeSelector={"zone": "b"})["spec"], limit_range(max={"cpu": 2})
    before = copy.deepcopy(spec)
    once = created(spec, sizes, runtime=KATA).spec
    assert spec == before
    assert (once["nodeSelector"], once["overhead"]) == ({"pool": "a", "zone": "b"}, {"cpu": "250m"})
    assert [toleration["key"] for toleration in once["tolerations"]] == ["own", "kata"]
    assert created(once, sizes, runtime=KATA).spec is once
    assert created(spec).spec is spec


def test_defaults_are_not_multiplied_out_past_the_limit():
    spec = {"containers": [{"name": f"c{number}"} for number in range(MOST_STEPS // 100)]}
    assert created(spec, limit_range(max={f"example.com/r{number}": 1 for number in range(101)})).spec is spec
