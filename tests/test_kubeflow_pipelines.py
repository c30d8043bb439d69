"""The Kubeflow Pipelines example, with the real SDK. No backend is run, so the example's script makes the pods."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dev.programs import ROOT, program
from dev.webhook_server import WebhookServer
from tests.clients import client_python
from tests.manual import code_blocks
from webhook.cluster.api import ApiError

PAGE = ROOT / "docs/platform/kubeflow-pipelines.md"
EXAMPLE = ROOT / "examples/kubeflow-pipelines"
VERSIONS = {"kfp": "2.18.2", "kfp-kubernetes": "2.18.2"}
WORKFLOW_CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workflows.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Workflow, plural: workflows}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""
BRANCHES = """
from kfp import compiler, components, dsl, kubernetes

def step(name, gpus=1):
    spec = f"{{name: {name}, implementation: {{container: {{image: example.com/app}}}}}}"
    return components.load_component_from_text(spec)().set_accelerator_limit(gpus)

def gpu_step(name, gpus=1):
    return step(name, gpus).set_accelerator_type("nvidia.com/gpu")

@dsl.component(base_image="example.com/app")
def plan() -> int:
    return 1

@dsl.pipeline
def inner(gpus: int = 3):
    gpu_step("nested", gpus)

@dsl.pipeline
def outer(card: str = "l4", gpus: int = 2):
    dsl.importer("gs://example/data", dsl.Dataset)
    inner(), inner(gpus=5), inner(gpus=gpus), inner(gpus=plan().output)
    with dsl.If(card == "l4"):
        task = gpu_step("branch", 4).set_memory_limit("4Gi").set_cpu_request("500m")
        kubernetes.add_pod_annotation(task, "gpu-policy/models", "l4")
        kubernetes.add_node_selector(task, "zone", "a")
        kubernetes.add_toleration(task, key="spot", operator="Exists", effect="NoExecute", toleration_seconds=5)
        kubernetes.set_timeout(task, 60)
        gpu_step("unpassed", gpus)
    with dsl.ParallelFor([1, 2]) as item:
        gpu_step("looped", item)
    step("untyped")
    kubernetes.add_node_affinity(gpu_step("pinned"), [{"key": "zone", "operator": "Exists"}])
    try:
        kubernetes.add_pod_annotation(task, "gpu-policy/models", card)
    except TypeError:
        print("an annotation takes no parameter")

compiler.Compiler().compile(outer, "pipeline.yaml")
"""


@pytest.fixture(scope="module")
def python():
    return client_python("kfp", *(f"{name}=={version}" for name, version in VERSIONS.items()))


@pytest.fixture(scope="module")
def cluster(module_plane):
    module_plane.add_nodes(*yaml.safe_load((ROOT / "examples/fleet.yaml").read_text())["items"])
    module_plane.kubectl("create", "namespace", "pipelines")
    with WebhookServer("--kubeconfig", module_plane.kubeconfig) as server:
        server.register(module_plane)
        yield module_plane


@pytest.fixture
def shell(python, cluster, tmp_path):
    """Runs a block of the page as it is written, in a folder that has the repository's examples."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    folders = [python.parent, Path(sys.executable).parent, Path(program("kubectl")).parent, os.environ["PATH"]]
    settings = {
        "PATH": os.pathsep.join(map(str, folders)),
        "KUBECONFIG": str(cluster.kubeconfig),
        "KUBECACHEDIR": str(tmp_path / "cache"),
        "RUN_ID": "run-1",
    }
    return lambda block: run(tmp_path, "sh", "-ec", block, env=os.environ | settings)


def run(folder, *command, env=None):
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=300)


def task_pods(folder, *arguments):
    return run(folder, sys.executable, EXAMPLE / "task_pods.py", "pipeline.yaml", *arguments)


def in_namespace(pod):
    return pod | {"metadata": pod["metadata"] | {"namespace": "pipelines"}}


def shown_refusal():
    """Returns the lines of the page's refusal, which stand between the command and the three dots."""
    return code_blocks(PAGE, "console")[0].replace("denied: ", "").splitlines()[1:-1]


@pytest.mark.clients
def test_the_pages_commands_show_the_refusal_before_the_run(shell, tmp_path):
    done = shell(code_blocks(PAGE, "sh")[0])
    assert done.returncode == 1, done.stderr
    assert "\n".join(shown_refusal()) in done.stdout
    assert (tmp_path / "pods.yaml").read_text() == (EXAMPLE / "pods.yaml").read_text()


@pytest.mark.clients
def test_the_examples_pods_are_placed(python, cluster, tmp_path):
    run(tmp_path, python, EXAMPLE / "train_pipeline.py").check_returncode()
    for pod in yaml.safe_load_all(task_pods(tmp_path).stdout):
        cluster.create_pod(in_namespace(pod))
    assert cluster.bound_node("train", "pipelines") == "a100-80-1"
    assert cluster.bound_node("prepare", "pipelines") == "cpu-1"


@pytest.mark.clients
def test_the_pages_command_reads_the_refusal_from_the_runs_workflow(cluster, shell):
    _, train = yaml.safe_load_all((EXAMPLE / "pods.yaml").read_text())
    with pytest.raises(ApiError) as refusal:
        cluster.create_pod(in_namespace(train), dry_run=True)
    refused = refusal.value.details["message"]
    cluster.apply(yaml.safe_load(WORKFLOW_CRD))
    cluster.kubectl("wait", "--for=condition=Established", "crd/workflows.argoproj.io")
    for name, message in (("run-1", refused), ("run-2", "another run's message")):
        metadata = {"name": name, "namespace": "pipelines", "labels": {"pipeline/runid": name}}
        status = {"nodes": {"prepare": {"phase": "Succeeded"}, "train": {"phase": "Error", "message": message}}}
        cluster.apply(
            {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": metadata, "status": status}
        )
    done = shell(code_blocks(PAGE, "sh")[1])
    assert done.stdout == f"{refused}\n", done.stderr
    assert "\n".join(shown_refusal()) in done.stdout


@pytest.mark.clients
def test_the_script_follows_parameters_and_names_what_it_leaves_out(python, tmp_path):
    (tmp_path / "branches.py").write_text(BRANCHES)
    compiled = run(tmp_path, python, "branches.py")
    assert (compiled.returncode, compiled.stdout) == (0, "an annotation takes no parameter\n"), compiled.stderr
    done = task_pods(tmp_path, "gpus=4")
    pods = {pod["metadata"]["name"]: pod for pod in yaml.safe_load_all(done.stdout)}
    assert sorted(pods) == ["branch", "nested", "nested-2", "nested-3", "plan"]
    limits = [pods[name]["spec"]["containers"][0]["resources"]["limits"] for name in ("nested", "nested-2", "nested-3")]
    assert [limit["nvidia.com/gpu"] for limit in limits] == ["3", "5", "4"]
    assert pods["branch"]["metadata"]["annotations"] == {"gpu-policy/models": "l4"}
    resources = {"requests": {"cpu": "500m"}, "limits": {"memory": "4Gi", "nvidia.com/gpu": "4"}}
    assert pods["branch"]["spec"] == {
        "containers": [{"name": "main", "image": "example.com/app", "resources": resources}],
        "nodeSelector": {"zone": "a"},
        "tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}],
        "activeDeadlineSeconds": 60,
    }
    notes = dict(line.split(" is left out: ") for line in done.stderr.splitlines())
    assert sorted(notes) == ["looped", "nested-4", "pinned", "unpassed", "untyped"]
    assert "will get no GPU" in notes["untyped"]
    assert "one of the pipeline's parameters" in task_pods(tmp_path, "gpu=4").stderr


@pytest.mark.parametrize("text", [None, "", "a: [", "kind: Workflow"])
def test_a_file_that_is_no_compiled_pipeline_is_named(tmp_path, text):
    if text is not None:
        (tmp_path / "pipeline.yaml").write_text(text)
    done = task_pods(tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("pipeline.yaml ")


def test_the_manual_shows_the_example():
    (code,) = code_blocks(PAGE, "python")
    assert code in (EXAMPLE / "train_pipeline.py").read_text()
    assert all(f"`{name}` {version}" in PAGE.read_text() for name, version in VERSIONS.items())
