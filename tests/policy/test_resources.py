import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dev.control_plane import ControlPlane
from dev.process import wait_for
from webhook.policy.resources import GpuResources

RESOURCES = GpuResources(["example.com/accel"])


def names(text):
    """Each line is a domain and the names under it."""
    return [f"{domain}/{name}" for domain, *rest in map(str.split, text.strip().splitlines()) for name in rest]


GPUS = names("""
    nvidia.com gpu gpu.shared mig-1g.10gb mig-1g.10gb.me mig-1c.3g.40gb mig-1g.5gb.shared a100 rtxa6000 k80
    nvidia.com GA102GL_A10 gpumem gpumem-percentage gpucores
    amd.com gpu spx_nps1 cpx_nps4
    gpu.intel.com i915 xe millicores memory.max tiles
    habana.ai gaudi
    aliyun.com gpu gpu-mem gpu-core.percentage
    volcano.sh vgpu-number vgpu-memory vgpu-cores vgpu-memory-percentage
    example.com accel
""")
OTHERS = [
    *["cpu", "memory", "ephemeral-storage", "hugepages-2Mi", "pods"],
    *names("""
        nvidia.com hostdev mlnxnics rdma_shared_device_a sriov_rdma ib0 roce bf2 cx7 k8s-rdma priority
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
    assert bool(re.search(RESOURCES.pattern, name)) == (RESOURCES.get(name) is not None)


@pytest.mark.usefixtures("real_programs")
def test_the_api_servers_cel_reads_the_pattern_as_python_does():
    """A CRD's rule is run by the same CEL and RE2 as a webhook's match condition."""
    rule = {"rule": f"!self.matches({json.dumps(RESOURCES.pattern)})", "message": "matched"}
    name = {"type": "string", "maxLength": 64, "x-kubernetes-validations": [rule]}
    schema = {"type": "object", "properties": {"names": {"type": "array", "maxItems": len(ALL), "items": name}}}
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
    with ControlPlane() as plane:
        plane.apply(definition)
        wait_for(lambda: plane.api.find("/apis/example.com/v1/probes"), "the definition to be served")
        probe = {"apiVersion": "example.com/v1", "kind": "Probe", "metadata": {"name": "a"}, "names": ALL}
        refusal = plane.apply(probe, check=False).stderr
    assert {ALL[int(index)] for index in re.findall(r"names\[(\d+)\].*matched", refusal)} == {*GPUS, *MEANT}
