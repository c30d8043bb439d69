import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dev.process import free_port, wait_for
from dev.webhook_server import gpu_policy
from tests.builders import pod, policy_text
from tests.gpus.test_kai import HALVES, NO_FRACTIONS, OUT_OF_RANGE
from webhook.gpus.resources import GpuResources
from webhook.gpus.sharing import REQUEST_ANNOTATIONS
from webhook.install.conditions import is_gpu_name

RESOURCES = GpuResources(["example.com/accel"])


def names(text):
    """Each line is a domain and the names under it."""
    return [f"{domain}/{name}" for domain, *rest in map(str.split, text.strip().splitlines()) for name in rest]


GPUS = names("""
    nvidia.com gpu gpu.shared mig-1g.10gb mig-1g.10gb.me mig-1c.3g.40gb mig-1g.5gb.shared a100 rtxa6000 k80
    nvidia.com GA102GL_A10 gpumem gpumem-percentage gpucores gpu-10gb
    amd.com gpu gpumem gpucores spx_nps1 cpx_nps4
    gpu.intel.com i915 xe millicores memory.max tiles
    habana.ai gaudi
    aliyun.com gpu gpu-mem gpu-core.percentage
    volcano.sh vgpu-number vgpu-memory vgpu-cores vgpu-memory-percentage
    tencent.com vcuda-core vcuda-memory
    k8s.amazonaws.com vgpu
    example.com accel
""")
OTHERS = [
    *["cpu", "memory", "ephemeral-storage", "hugepages-2Mi", "pods"],
    *names("""
        nvidia.com hostdev mlnxnics rdma_shared_device_a sriov_rdma ib0 roce bf2 cx7 k8s-rdma priority
        nvidia.com l2_bridge nvidia_ib a100_rdma gpu-rdma h100-ib h100-ib0 l2_net GH100_H100_NVSwitch
        gpu.intel.com monitoring i915_monitoring xe_monitoring
        intel.com sriov qat
        amd.com vnic npu
        rdma hca
        google.com tpu
        aws.amazon.com neuron
        huawei.com Ascend910
        mthreads.com vgpu
        example.com gpu accel2 other
    """),
]
MEANT = {
    **dict.fromkeys(names("nvidia.com gpus GPU gup\nnvidia gpu\nnvida.com gpu\nnvidia.io gpu"), "nvidia.com/gpu"),
    **dict.fromkeys(["gpu", "NVIDIA.com/gpu", "nvidia-gpu"], "nvidia.com/gpu"),
    **dict.fromkeys(names("example.com accels acel accle\nexample accel"), "example.com/accel"),
    "nvidia.com/mig-1g10gb": "nvidia.com/mig-1g.10gb",
    "nvidia.com/gpu-shared": "nvidia.com/gpu.shared",
    "nvidia.com/gpu.timeshared": "nvidia.com/gpu.shared",
    "amd.com/gpus": "amd.com/gpu",
    "intel.com/gpu": "gpu.intel.com/i915",
    "aliyun.com/gpu-memory": "aliyun.com/gpu-mem",
    "habana.ai/gaudi2": "habana.ai/gaudi",
}
ALL = [*GPUS, *OTHERS, *MEANT]


def test_gpu_resources_are_known():
    assert [name for name in GPUS if not (found := RESOURCES.get(name)) or found.mistyped] == []


def test_network_monitoring_and_other_vendors_resources_are_not_gpus():
    assert [name for name in OTHERS if RESOURCES.get(name)] == []


@pytest.mark.parametrize("name", MEANT)
def test_a_near_miss_is_told_the_likely_name(name):
    assert RESOURCES.get(name).mistyped
    assert RESOURCES.likely(name, []) == MEANT[name]


@settings(max_examples=500)
@given(st.sampled_from(ALL), st.integers(0, 30), st.integers(0, 2), st.text("gpuGs1./-_m", max_size=2))
def test_the_pattern_matches_exactly_the_names_that_are_classified(name, at, dropped, added):
    name = name[:at] + added + name[at + dropped :]
    built_in = re.search(RESOURCES.pattern, name) and not re.search(RESOURCES.network_pattern, name)
    assert bool(built_in or name.lower() in RESOURCES.site_spellings) == (RESOURCES.get(name) is not None)


def test_the_api_servers_cel_reads_the_pattern_as_python_does(plane):
    """A CRD's rule is run by the same CEL and RE2 as a webhook's match condition."""
    rule = {"rule": f"![self].exists(name, {is_gpu_name(RESOURCES)})", "message": "matched"}
    name = {"type": "string", "maxLength": 64, "x-kubernetes-validations": [rule]}
    fractions = [*HALVES, *OUT_OF_RANGE, *NO_FRACTIONS]
    is_fraction = {"rule": f"!self.matches(r'{REQUEST_ANNOTATIONS['gpu-fraction']}')", "message": "matched"}
    lists = {"names": name, "fractions": {**name, "x-kubernetes-validations": [is_fraction]}}
    properties = {key: {"type": "array", "maxItems": len(ALL), "items": item} for key, item in lists.items()}
    schema = {"type": "object", "properties": properties}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "probes.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"plural": "probes", "kind": "Probe"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    }
    plane.apply(definition)
    wait_for(lambda: plane.api.find("/apis/example.com/v1/probes"), "the definition to be served")
    probe = {"apiVersion": "example.com/v1", "kind": "Probe", "metadata": {"name": "a"}, "names": ALL}
    refusal = plane.apply({**probe, "fractions": fractions}, check=False).stderr
    assert {ALL[int(index)] for index in re.findall(r"names\[(\d+)\].*matched", refusal)} == {*GPUS, *MEANT}
    matched = {fractions[int(index)] for index in re.findall(r"fractions\[(\d+)\].*matched", refusal)}
    assert matched == {*HALVES, *OUT_OF_RANGE}


@pytest.mark.parametrize("count", [20, 200])
def test_many_site_names_do_not_exhaust_the_api_servers_budget_on_an_ordinary_pod(plane, count, tmp_path):
    site = [f"example.com/accelerator-model-{number}" for number in range(count)]
    (tmp_path / "policy.yaml").write_text(policy_text(gpuResources=site))
    gpu_policy("certs", "--cert-dir", tmp_path, "--host", "127.0.0.1")
    nobody = ("--url", f"https://127.0.0.1:{free_port()}", "--cert-dir", tmp_path)
    ordinary = pod(limits={"example.com/fpga": 1, "devices.kubevirt.io/kvm": 1})
    ordinary["spec"]["containers"] = [{**ordinary["spec"]["containers"][0], "name": f"c{n}"} for n in range(200)]

    def admitted(made):
        return plane.kubectl("create", "--dry-run=server", "-f-", stdin=json.dumps(made), check=False).returncode == 0

    plane.kubectl("apply", "-f-", stdin=gpu_policy("manifests", "--policy", tmp_path / "policy.yaml", *nobody))
    wait_for(lambda: not admitted(pod(limits={site[-1]: 1})), "GPU pods to need the webhook")
    assert admitted(ordinary)
