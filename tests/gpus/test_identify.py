import json

import pytest

from tests.builders import PRODUCT, node
from webhook.gpus.catalogue import Catalogue
from webhook.gpus.identify import identify, signature
from webhook.gpus.instance_types import INSTANCE_TYPE
from webhook.gpus.sharing.device_list import read_devices
from webhook.kube.node import node_to_json, read_node

CATALOGUE = Catalogue()
MEMORY, GKE, EKS = "nvidia.com/gpu.memory", "cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator"
AMD, VRAM = "amd.com/gpu.product-name", "amd.com/gpu.vram"
HAMI, VOLCANO = "hami.io/node-nvidia-register", "volcano.sh/node-vgpu-register"
STRATEGY, REPLICAS = "nvidia.com/gpu.sharing-strategy", "nvidia.com/gpu.replicas"


def register(*cards, mode="hami-core"):
    return "".join(f"GPU-{i},10,{mib},100,NVIDIA-{name},0,true,{i},{mode}:" for i, (name, mib) in enumerate(cards))


def card_of(labels, annotations=None):
    return identify(signature(labels, CATALOGUE, annotations), CATALOGUE)


@pytest.mark.parametrize(
    ("labels", "title", "memory"),
    [
        ({PRODUCT: "GeForce-RTX-2080-Ti", MEMORY: "11019"}, "rtx-2080-ti", (11, 11)),
        ({PRODUCT: "NVIDIA-GeForce-RTX-2080-Ti", MEMORY: "11264"}, "rtx-2080-ti", (11, 11)),
        ({PRODUCT: "NVIDIA-RTX-A2000-12GB", MEMORY: "11514"}, "rtx-a2000", (12, 12)),
        ({PRODUCT: "NVIDIA-RTX-A2000-12GB"}, "rtx-a2000", (12, 12)),
        ({PRODUCT: "NVIDIA-H100", MEMORY: "95830"}, "h100", (94, 94)),
        ({PRODUCT: "NVIDIA-GeForce-RTX-4090", MEMORY: "49140"}, "rtx-4090", (48, 48)),
        ({PRODUCT: "NVIDIA-A100-SXM-64GB"}, "a100", (64, 64)),
        ({PRODUCT: "NVIDIA-GH200-480GB"}, "gh200-96gb", (96, 96)),
        ({PRODUCT: "NVIDIA-GB300", MEMORY: "284208"}, "gb300", (288, 288)),
        ({PRODUCT: "NVIDIA-A10-4Q"}, "a10 (4GB slices)", (4, 4)),
        ({PRODUCT: "NVIDIA-A10-24Q-SHARED", MEMORY: "24512"}, "a10", (24, 24)),
        ({PRODUCT: "GRID-A100D-40C", MEMORY: "40960"}, "a100-80gb (40GB slices)", (40, 40)),
        ({AMD: "AMD_Instinct_MI300X_VF", VRAM: "24G"}, "mi300x (24GB slices)", (24, 24)),
        ({f"beta.{AMD}.AMD_Instinct_MI210": "2", f"beta.{VRAM}.64G": "2"}, "mi210", (64, 64)),
        ({f"{AMD}.AMD_Instinct_MI100": "2", f"{VRAM}.32G": "2"}, "mi100", (32, 32)),
        ({f"{AMD}.AMD_Instinct_MI210": "1", f"{AMD}.AMD_Instinct_MI300X_OAM": "1"}, "mi210+mi300x", (64, 192)),
        ({GKE: "nvidia-tesla-v100"}, "v100-16gb", (16, 16)),
        ({GKE: "nvidia-tesla-p100"}, "p100-16gb", (16, 16)),
        ({GKE: "nvidia-tesla-a100"}, "a100-40gb", (40, 40)),
        ({EKS: "nvidia-tesla-a100"}, "a100", (40, 80)),
        ({EKS: "nvidia-tesla-a100", INSTANCE_TYPE: "p4de.24xlarge"}, "a100-80gb", (80, 80)),
        ({"accelerator": "nvidia", INSTANCE_TYPE: "standard_nc6s_v3"}, "v100-16gb", (16, 16)),
        ({"karpenter.azure.com/sku-gpu-name": "H100", INSTANCE_TYPE: "Standard_NC40ads_H100_v5"}, "h100-nvl", (94, 94)),
        ({INSTANCE_TYPE: "g6f.2xlarge"}, "l4 (6GB slices)", (6, 6)),
        ({INSTANCE_TYPE: "g2.2xlarge"}, "k520", (4, 4)),
        ({INSTANCE_TYPE: "p4d.24xlarge", PRODUCT: "Tesla-T4"}, "t4", (16, 16)),
        ({INSTANCE_TYPE: "m5.large"}, "unlabelled", None),
        ({PRODUCT: "NVIDIA-L4-SHARED", STRATEGY: "mps", REPLICAS: "4"}, "l4 (6GB slices)", (6, 6)),
        ({PRODUCT: "NVIDIA-L4-SHARED", STRATEGY: "time-slicing", REPLICAS: "4"}, "l4", (24, 24)),
    ],
)
def test_labels_give_the_model_and_the_size_of_one_device(labels, title, memory):
    card = card_of(labels)
    assert (card.title, card.memory) == (title, memory)


@pytest.mark.parametrize(
    ("annotations", "title", "memory"),
    [
        ({HAMI: register(("Tesla T4", 15360))}, "t4", (16, 16)),
        ({HAMI: "GPU-0,10,15360,100,NVIDIA-Tesla T4,0,true:"}, "t4", (16, 16)),
        ({HAMI: json.dumps([{"type": "NVIDIA A100 80GB PCIe", "devmem": 81920, "count": 10}])}, "a100-80gb", (80, 80)),
        ({HAMI: register(("Tesla T4", 30720))}, "t4", (16, 16)),  # its memory is overcommitted
        ({HAMI: register(("NVIDIA GeForce RTX 3070", 8192))}, "rtx-3070", (8, 8)),
        ({HAMI: register(("Tesla T4", 15360), ("NVIDIA L4", 23034))}, "l4+t4", (16, 24)),
        ({VOLCANO: "GPU-0,10,2303,NVIDIA-NVIDIA L4,true,hami-core:"}, "l4", (24, 24)),
    ],
)
def test_a_plugins_list_gives_the_model_and_the_size(annotations, title, memory):
    card = card_of({}, annotations)
    assert (card.title, card.memory) == (title, memory)


@pytest.mark.parametrize(
    "written", ["", "[", "[1]", "[{}]", '[{"type": "a", "devmem": null}]', "[" * 100_000, "a,b", "a,b,c,d,e:"], ids=len
)
def test_a_list_that_cannot_be_read_says_nothing(written):
    assert read_devices(written) == read_devices(register(("Tesla T4", 15360)) + (written or "?")) == ()


def test_a_node_keeps_its_list_of_devices_and_no_other_annotation():
    made, listed = node("n"), {HAMI: register(("Tesla T4", 15360))}
    made["metadata"]["annotations"] = {**listed, "hami.io/node-handshake": "Reported 12:00:01"}

    assert read_node(node_to_json(read_node(made))).annotations == listed
