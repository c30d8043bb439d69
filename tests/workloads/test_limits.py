"""An object that is too large to read says so, and a Pod is always read."""

from functools import reduce

import pytest

from tests.builders import pod
from tests.engine.judging import workload
from tests.workloads.objects import template
from webhook.workloads.workload import read_workload


def read(spec, **metadata):
    return read_workload(workload("Trainer", "example.com/v1", spec, **metadata), "default")


def test_a_thousand_templates_are_read():
    found = read({"stages": [{"template": template()}] * 1000}, labels={str(i): "" for i in range(20)})

    assert (len(found.templates), found.too_large) == (1000, "")


@pytest.mark.parametrize(
    ("spec", "labels", "limit"),
    [
        ([template()] * 1001, 0, "1,000 pod templates"),
        ([template(), [[]] * 100_000], 0, "100,000 values"),
        ([template()] * 500, 500, "100,000 values"),
        (reduce(lambda inner, _: template(inner=inner), range(30), [0] * 10_000), 0, "100,000 values"),
        (reduce(lambda inner, _: [inner], range(5000), template()), 0, "100 levels"),
    ],
    ids=["templates", "tiny lists", "labels over many templates", "templates in templates", "depth"],
)
def test_past_a_limit_no_template_is_given(spec, labels, limit):
    found = read(spec, labels={str(i): "" for i in range(labels)})

    assert found.templates == []
    assert limit in found.too_large


@pytest.mark.parametrize(("steps", "too_large"), [(1000, False), (6000, True)])
def test_an_operators_own_lists_count_too(steps, too_large):
    main = {"name": "main", "steps": [[{"template": "train"}]] * steps}
    found = read_workload(workload("Workflow", "argoproj.io/v1alpha1", {"templates": [main]}), "default")

    assert bool(found.too_large) == too_large


def test_no_size_hides_a_pod():
    made = pod(volumes=[{}] * 200_000)
    del made["spec"]["containers"][0]["image"]

    assert [found.spec for found in read_workload(made, "default").templates] == [made["spec"]]
