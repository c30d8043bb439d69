import json

import pytest
import yaml

from tests.builders import GPU, PRODUCT, cli, node, pod, write

ON_T4 = pod(annotations={"gpu-policy/models": "t4"})


@pytest.fixture
def mutate(tmp_path):
    nodes = write(tmp_path / "nodes.yaml", node("a", "Tesla-T4", 4), node("b", "NVIDIA-L4", 1))

    def mutate(*objects, options=()):
        text = "\n---\n".join(obj if isinstance(obj, str) else json.dumps(obj) for obj in objects)
        return cli("mutate", "-", "--nodes", nodes, *options, stdin=text)

    return mutate


def test_a_gpu_pod_is_placed_and_an_ordinary_one_left_alone(mutate):
    ordinary = pod(limits={"cpu": 1}, futureField={"a": "12:30"})
    result = mutate(ON_T4, ordinary)
    placed, same = yaml.safe_load_all(result.stdout)
    assert (result.exit_code, placed["spec"]["nodeSelector"], same) == (0, {PRODUCT: "Tesla-T4"}, ordinary)
    assert [toleration["key"] for toleration in placed["spec"]["tolerations"]] == [GPU]


def test_its_output_is_a_fixed_point(mutate):
    once = mutate(ON_T4).stdout
    assert mutate(once).stdout == once != ""


def test_a_workload_gives_the_pod_of_its_template(mutate):
    template = {"metadata": {"labels": {"app": "a"}}, "spec": pod()["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "llama"}, "spec": {"template": template}}
    (made,) = json.loads(mutate(job, options=["-o", "json", "-n", "train"]).stdout)["items"]
    assert made["kind"] == "Pod"
    assert made["metadata"].items() >= {"generateName": "llama-", "namespace": "train", "labels": {"app": "a"}}.items()


@pytest.mark.parametrize(("other", "status", "said"), [(pod(limits={GPU: 16}), 1, "[never-fits]"), ("a: [", 2, "YAML")])
def test_what_is_denied_or_unreadable_goes_to_standard_error(other, status, said, mutate):
    result = mutate(other, ON_T4)
    assert (result.exit_code, result.stdout) == (status, mutate(ON_T4).stdout)
    assert said in result.stderr


def test_the_diff_only_adds(mutate):
    lines = mutate(ON_T4, pod(limits={"cpu": 1}), options=["--diff"]).stdout.splitlines()
    assert [line for line in lines if line.startswith("-")] == ["--- Pod default/pod"]
    assert f"+    {PRODUCT}: Tesla-T4" in lines


def test_a_patch_to_an_aliased_value_shows_in_one_place_only(mutate):
    shared = {"gpu-policy/models": "t4"}
    text = yaml.safe_dump(pod(annotations=shared, copy=shared))
    placed = yaml.safe_load(mutate(text).stdout)
    assert "*id001" in text
    assert ("gpu-policy/applied" in placed["metadata"]["annotations"], placed["spec"]["copy"]) == (True, shared)
