import pytest

from webhook.gpus.catalogue import Catalogue, parse_memory, slice_memory

CATALOGUE = Catalogue()
# The model, its size in GB, and label values as nodes carry them.
CARDS = """
k80 12 Tesla-K80 nvidia-tesla-k80
p4 8 Tesla-P4 nvidia-tesla-p4
p40 24 Tesla-P40 Tesla-P40-SHARED
p100-12gb 12 Tesla-P100-PCIE-12GB
p100-16gb 16 Tesla-P100-PCIE-16GB
v100-16gb 16 Tesla-V100-SXM2-16GB Tesla-V100-PCIE-16GB
v100-32gb 32 Tesla-V100-PCIE-32GB Tesla-V100-SXM3-32GB Tesla-V100-SXM2-32GB Tesla-PG500-216
v100s 32 Tesla-V100S-PCIE-32GB
t4 16 Tesla-T4 Tesla-T4-SHARED nvidia-tesla-t4 T4
t4g 16 NVIDIA-T4G nvidia-t4g
t400-4gb 4 NVIDIA-T400-4GB
a2 16 NVIDIA-A2
a16 16 NVIDIA-A16
a10 24 NVIDIA-A10
a10g 24 NVIDIA-A10G NVIDIA-A10G-SHARED nvidia-a10g
a30 24 NVIDIA-A30
a40 48 NVIDIA-A40
a100-40gb 40 NVIDIA-A100-SXM4-40GB NVIDIA-A100-PCIE-40GB A100-SXM4-40GB nvidia-tesla-a100
a100-40gb 40 A100-SXM4-40GB-MIG-1g.5gb A100-PCIE-40GB-MIG-1g.5gb NVIDIA-A100-SXM4-40GB-MIG-INVALID
a100-80gb 80 NVIDIA-A100-SXM4-80GB NVIDIA-A100-80GB-PCIe nvidia-a100-80gb A100_NVLINK_80GB
a800-80gb 80 NVIDIA-A800-SXM4-80GB NVIDIA-A800-80GB-PCIe
a800-40gb 40 NVIDIA-A800-40GB-Active
l2 - NVIDIA-L2
l4 24 NVIDIA-L4 nvidia-l4
l20 48 NVIDIA-L20
l40 48 NVIDIA-L40
l40g - NVIDIA-L40G
l40s 48 NVIDIA-L40S nvidia-l40s
h100 80 NVIDIA-H100-80GB-HBM3 NVIDIA-H100-PCIe NVIDIA-H100 nvidia-h100-80gb nvidia-h100-mega-80gb H100_NVLINK_80GB
h100 80 NVIDIA-H100-80GB-HBM3-MIG-1g.10gb NVIDIA-H100-80GB-HBM3-MIG-3g.40gb-SHARED
h100-nvl 94 NVIDIA-H100-NVL
h800 80 NVIDIA-H800 NVIDIA-H800-PCIe
h800-nvl - NVIDIA-H800-NVL
h20 96 NVIDIA-H20
h20-3e 141 NVIDIA-H20-3e
h200-nvl 141 NVIDIA-H200-NVL
h200 141 NVIDIA-H200 nvidia-h200-141gb
gh200-96gb 96 NVIDIA-GH200-480GB NVIDIA-GH200-120GB
gh200-144gb 144 NVIDIA-GH200-144G-HBM3e
b200 180 NVIDIA-B200 nvidia-b200
b300 270 NVIDIA-B300-SXM6-AC b300
gb10 128 NVIDIA-GB10
gb200 186 NVIDIA-GB200 nvidia-gb200
gb300 288 nvidia-gb300 NVIDIA-GB300
rtx-3090 24 NVIDIA-GeForce-RTX-3090
rtx-4090 24 NVIDIA-GeForce-RTX-4090 rtx4090
rtx-5090 32 NVIDIA-GeForce-RTX-5090
rtx-a4000 16 NVIDIA-RTX-A4000
rtx-a5000 24 NVIDIA-RTX-A5000
rtx-a6000 48 NVIDIA-RTX-A6000 RTX_A6000
quadro-rtx-6000 24 Quadro-RTX-6000
quadro-rtx-8000 48 Quadro-RTX-8000
rtx-6000-ada 48 NVIDIA-RTX-6000-Ada-Generation
rtx-pro-4500 32 rtx-pro-4500
rtx-pro-6000 96 NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition rtx-pro-server-6000
mi300x 192 AMD_Instinct_MI300X_OAM
mi300x 192 AMD_Instinct_MI300X_VF AMD_Instinct_MI300X_HF
mi325x 256 AMD_Instinct_MI325_OAM
mi210 64 AMD_Instinct_MI210
mi250x 64 AMD_Instinct_MI250X AMD_Instinct_MI250X_/_MI250
mi300a 128 AMD_Instinct_MI300A
mi308x 192 AMD_Instinct_MI308X_OAM AMD_Instinct_MI308X_VF
mi350x 288 AMD_Instinct_MI350_OAM
mi355x 288 AMD_Instinct_MI355_OAM AMD_Instinct_MI355X_VF
a10 24 NVIDIA-A10-24Q-SHARED NVIDIA-A10-4Q
t4 16 GRID-T4-8C
a100-40gb 40 GRID-A100-20C GRID-A100-1-5C
a100-80gb 80 GRID-A100D-40C GRID-A100DX-80C
v100-32gb 32 GRID-V100DX-16Q Tesla-V100-SXM2-32GB-LS Tesla-V100-DGXS-32GB
h100-nvl 94 NVIDIA-H100L-94C
rtx-a6000 48 NVIDIA-RTXA6000-48Q
rtx-pro-6000 96 nvidia-rtx-pro-6000 NVIDIA-RTX-Pro-6000-Blackwell-DC-48Q
radeon-pro-v520 8 radeon-pro-v520
flex-140 - Flex_140
flex-170 - Flex_170
max-1100 - Max_1100
max-1550 - Max_1550
"""


@pytest.mark.parametrize("row", CARDS.strip().splitlines(), ids=lambda row: row.split()[0])
def test_a_label_value_means_exactly_its_model(row):
    name, memory, *values = row.split()
    assert {value: CATALOGUE.resolve(value) for value in values} == {value: {name} for value in values}
    assert name in CATALOGUE.resolve(name)
    assert CATALOGUE.models[name].memory == (None if memory == "-" else int(memory))


@pytest.mark.parametrize(
    ("value", "models"),
    [
        ("A100", "a100-40gb a100-80gb"),
        ("nvidia-tesla-p100", "p100-12gb p100-16gb"),
        ("nvidia-tesla-v100", "v100-16gb v100-32gb"),
        ("Tesla_V100", "v100-16gb v100-32gb"),
        ("gh200", "gh200-96gb gh200-144gb"),
        ("h200", "h200 h200-nvl"),
        ("NVIDIA-T400", "t400"),
        *((name, name) for name in ("a10", "a40", "l4", "l40", "l2", "h20", "h100", "b200", "p4", "t4")),
    ],
)
def test_a_short_name_covers_its_family_and_nothing_that_merely_contains_it(value, models):
    assert CATALOGUE.resolve(value) == set(models.split())


@pytest.mark.parametrize(
    ("value", "name"),
    [
        *(("NVIDIA-A10M", "a10m"), ("NVIDIA-PG509-210", "pg509-210"), ("NVIDIA-Z9-PCIe-48GB", "z9"), ("6000", "6000")),
        *(("a100-90gb", "a100-90gb"), ("ascend-910b", "ascend-910b"), ("nvidia-training", "nvidia-training")),
    ],
)
def test_an_unknown_card_has_a_name_of_its_own_and_not_that_of_a_similar_card(value, name):
    assert (CATALOGUE.resolve(value), CATALOGUE.read(value), CATALOGUE.read(name)) == (None, {name}, {name})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rtx-3070", "NVIDIA-GeForce-RTX-3070"),
        ("rtx-2080-ti", "GeForce-RTX-2080-Ti"),
        ("rtx-3090-ti", "NVIDIA-GeForce-RTX-3090-Ti"),
        ("rtx-4090-d", "NVIDIA-GeForce-RTX-4090-D"),
        ("rtx-4070-ti-super", "NVIDIA-GeForce-RTX-4070-Ti-SUPER-SHARED"),
        ("gtx-1080-ti", "NVIDIA-GeForce-GTX-1080-Ti"),
        ("rtx-a400", "NVIDIA-RTX-A400"),
        ("rtx-4000-sff-ada", "NVIDIA-RTX-4000-SFF-Ada-Generation"),
        ("rtx-pro-5000", "NVIDIA-RTX-PRO-5000-Blackwell"),
        ("quadro-p4000", "Quadro-P4000"),
        ("titan-rtx", "NVIDIA-TITAN-RTX"),
        ("mi100", "AMD_Instinct_MI100"),
    ],
)
def test_a_card_of_a_product_line_needs_no_entry_to_be_read_and_written(name, value):
    written = [v for label in CATALOGUE.labels.values() for v in CATALOGUE.variants(name, label, sliced=True)]

    assert name not in CATALOGUE.models
    assert (
        CATALOGUE.resolve(value) == CATALOGUE.resolve(value.replace("-", " ", 2)) == CATALOGUE.resolve(name) == {name}
    )
    assert value in written


def test_a_site_that_declared_a_card_by_its_label_has_it_under_its_short_name_too():
    site = Catalogue([], [("nvidia-z9", [], 48), ("lab-48gb", [], 48), ("lab-96gb", [], 96)])

    assert site.resolve("NVIDIA-Z9") == site.resolve("z9") == {"z9"}
    assert [site.models[name].memory for name in ("z9", "lab-48gb", "lab-96gb")] == [48, 48, 96]


@pytest.mark.parametrize("value", ["nvidia", "amd", "AMD_Radeon_Graphics", "true", ""])
def test_a_vendor_is_no_model(value):
    assert CATALOGUE.read(value) == set()


def test_each_platforms_label_is_known_with_its_memory_label_and_the_clouds_come_first():
    assert {key: label.memory for key, label in CATALOGUE.labels.items()}.items() >= {
        "nvidia.com/gpu.product": "nvidia.com/gpu.memory",
        "cloud.google.com/gke-accelerator": "",
        "k8s.amazonaws.com/accelerator": "",
        "karpenter.k8s.aws/instance-gpu-name": "karpenter.k8s.aws/instance-gpu-memory",
        "eks.amazonaws.com/instance-gpu-name": "eks.amazonaws.com/instance-gpu-memory",
        "karpenter.azure.com/sku-gpu-name": "",
        "aliyun.accelerator/nvidia_name": "aliyun.accelerator/nvidia_mem",
        "accelerator": "",
        "gpu.nvidia.com/class": "gpu.nvidia.com/vram",
        "gpu.nvidia.com/model": "",
        "amd.com/gpu.product-name": "amd.com/gpu.vram",
        "beta.amd.com/gpu.product-name": "beta.amd.com/gpu.vram",
        "gpu.intel.com/product": "",
    }.items()
    late = [label.late for label in CATALOGUE.labels.values()]
    assert late == sorted(late)


def test_every_spelling_that_we_write_reads_back_as_its_model():
    written = [
        (name, value, label.key)
        for name in CATALOGUE.models
        for label in CATALOGUE.labels.values()
        for value in CATALOGUE.variants(name, label, sliced=True)
    ]
    assert len(written) > 500
    assert [(name, value) for name, value, key in written if name not in CATALOGUE.read(value, key)] == []


def test_a_site_adds_labels_and_models_for_itself_only():
    site = Catalogue(["example.com/card"], [("lab-card", ["proto-7"], 48), ("t4", ["small"], None)])
    assert next(iter(site.labels)) == "example.com/card"
    assert (site.resolve("Proto_7"), site.resolve("small"), site.models["t4"].memory) == ({"lab-card"}, {"t4"}, 16)
    assert Catalogue().resolve("small") is None


def test_sizes():
    assert {parse_memory(size) for size in ("40", "40G", "40GB", "40 GB", "40Gi", "40960Mi")} == {40}
    assert {parse_memory(size) for size in ("", "0", "-1", "1e9", "40 cards")} == {None}
    assert slice_memory("NVIDIA-H100-80GB-HBM3-MIG-1g.10gb") == slice_memory("nvidia.com/mig-1c.2g.10gb") == 10


def test_only_the_start_of_a_name_is_read_since_a_tenant_can_send_a_megabyte():
    vast = "NVIDIA-RTX-" + "1" * 2**20

    assert CATALOGUE.read(vast) == CATALOGUE.read(vast[:100])
    assert CATALOGUE.resolve(vast) == CATALOGUE.resolve(vast[:100])
