# What gpu-policy knows of cards, node labels and resource names. A new one costs one line.

# Node labels that name the model, in the order in which selectors use them: what a cloud knows before a node boots
# comes first, so that an autoscaler can act on the selector.
#   style      which of a model's spellings the label takes
#   memory     a label with the card's memory; bare numbers are MiB unless `unit` says otherwise
#   count      a label with the number of cards; slice: one with the MIG profile
#   platform   prefixes of label keys that show the platform, on any node
#   domains    the platform creates no node pool for a pod that requires a label outside these
#   means      values that mean other sizes on this label than elsewhere
#   keyed      on a node with several models, each value stands at the end of a key: <key>.<value>
#   late       the label appears only after the node has booted
labels:
  - {key: cloud.google.com/gke-accelerator, style: gke, count: cloud.google.com/gke-accelerator-count, slice: cloud.google.com/gke-gpu-partition-size, platform: [cloud.google.com/gke-], domains: [cloud.google.com, kubernetes.io, k8s.io, gke.io], means: {nvidia-tesla-v100: [v100-16gb], nvidia-tesla-p100: [p100-16gb]}}
  - {key: karpenter.k8s.aws/instance-gpu-name, style: short, memory: karpenter.k8s.aws/instance-gpu-memory, count: karpenter.k8s.aws/instance-gpu-count, platform: [karpenter.k8s.aws/]}
  - {key: eks.amazonaws.com/instance-gpu-name, style: short, memory: eks.amazonaws.com/instance-gpu-memory, count: eks.amazonaws.com/instance-gpu-count, platform: [eks.amazonaws.com/instance-, eks.amazonaws.com/nodeclass]}
  - {key: karpenter.azure.com/sku-gpu-name, style: upper, count: karpenter.azure.com/sku-gpu-count, platform: [karpenter.azure.com/]}
  - {key: k8s.amazonaws.com/accelerator, style: aws, platform: [k8s.amazonaws.com/accelerator], means: {nvidia-tesla-a100: [a100-40gb, a100-80gb]}}
  - {key: aliyun.accelerator/nvidia_name, style: product, memory: aliyun.accelerator/nvidia_mem, count: aliyun.accelerator/nvidia_count, platform: [aliyun.accelerator/, ack.aliyun.com, alibabacloud.com/]}
  - {key: gpu.nvidia.com/class, style: coreweave, memory: gpu.nvidia.com/vram, unit: GB, count: gpu.nvidia.com/count, platform: [gpu.nvidia.com/class, node.coreweave.cloud/]}
  - {key: gpu.nvidia.com/model, style: coreweave}
  - {key: accelerator, style: any}
  - {key: amd.com/gpu.product-name, style: amd, memory: amd.com/gpu.vram, keyed: true, late: true}
  - {key: beta.amd.com/gpu.product-name, style: amd, memory: beta.amd.com/gpu.vram, keyed: true, late: true}
  - {key: gpu.intel.com/product, style: intel, count: gpu.intel.com/device.count, late: true}
  - {key: nvidia.com/gpu.product, style: discovery, memory: nvidia.com/gpu.memory, count: nvidia.com/gpu.count, late: true}

# Values of those labels that name no model.
vendors: [nvidia, nvidia-gpu, amd, amd-gpu, intel, intel-gpu, gpu, cpu, tpu, aws-inferentia, aws-trainium, "true", "false", none, amd-radeon-graphics]

# MIG profiles, by the size of the whole card. A model's `mig` is true for those of its size, or names another row.
profiles:
  24: [1g.6gb, 2g.12gb, 4g.24gb]
  40: [1g.5gb, 1g.10gb, 2g.10gb, 3g.20gb, 4g.20gb, 7g.40gb]
  80: [1g.10gb, 1g.20gb, 2g.20gb, 3g.40gb, 4g.40gb, 7g.80gb]
  94: [1g.12gb, 1g.24gb, 2g.24gb, 3g.47gb, 4g.47gb, 7g.94gb]
  96: [1g.12gb, 1g.24gb, 2g.24gb, 3g.48gb, 4g.48gb, 7g.96gb]
  141: [1g.18gb, 1g.35gb, 2g.35gb, 3g.71gb, 4g.71gb, 7g.141gb]
  144: [1g.18gb, 1g.36gb, 2g.36gb, 3g.72gb, 4g.72gb, 7g.144gb]
  180: [1g.23gb, 1g.45gb, 2g.45gb, 3g.90gb, 4g.90gb, 7g.180gb]
  186: [1g.23gb, 1g.47gb, 2g.47gb, 3g.93gb, 4g.93gb, 3g.95gb, 4g.95gb, 7g.186gb, 7g.189gb]
  270: [1g.34gb, 1g.67gb, 2g.67gb, 3g.135gb, 4g.135gb, 7g.269gb]
  288: [1g.35gb, 1g.70gb, 2g.70gb, 3g.139gb, 4g.139gb, 7g.278gb]
  rtx-pro-6000: [1g.24gb, 2g.48gb, 4g.96gb]

# What a vGPU's name calls its card, where that is not the card's short name.
vgpuBoards: {a100: a100-40gb, a100x: a100-40gb, a100d: a100-80gb, a100dx: a100-80gb, a800d: a800-80gb, a800dx: a800-80gb, h100l: h100-nvl, h100xm: h100, h800xm: h800, h200x: h200, v100: v100-16gb, v100x: v100-16gb, v100l: v100-16gb, v100d: v100-32gb, v100dx: v100-32gb, rtx6000: quadro-rtx-6000, rtx6000p: quadro-rtx-6000, rtx8000: quadro-rtx-8000, rtx8000p: quadro-rtx-8000}

# Product lines. A name that matches is a model without a row below; the spellings are how its driver will name it.
lines:
  - {pattern: '[rg]tx-[0-9]{1,2}[1-9]0(-ti)?(-super|-d)?', product: ['NVIDIA-GeForce-{}', 'GeForce-{}']}
  - {pattern: 'rtx-a[1-9][05]00?', product: ['NVIDIA-{}']}
  - {pattern: 'rtx-[1-9][0-9]{2}0(-sff)?-ada', product: ['NVIDIA-{}-Generation']}
  - {pattern: 'rtx-pro-[1-9][05]00', product: ['NVIDIA-{}-Blackwell']}
  - {pattern: 'quadro-(rtx-|[kmpt]|g[pv])[1-9][0-9]{1,2}0', product: ['{}']}
  - {pattern: 'titan-(xp|v|rtx)', product: ['NVIDIA-{}', '{}']}
  - {pattern: 'mi[1-9][0-9]{1,2}[ax]?', vendor: amd, amd: ['AMD_Instinct_{}', 'AMD_Instinct_{}_OAM']}

# memory is the nominal size in GB, left out where it is not established. A spelling that two sizes of one family
# list means either. Every model is also known by its own name, with or without the vendor's. `vgpu` lists the
# profiles that clouds rent out; any other is read from a node that has it.
models:
  m60: {memory: 8, product: [Tesla-M60]}
  k80: {memory: 12, product: [Tesla-K80], gke: [nvidia-tesla-k80]}
  p4: {memory: 8, product: [Tesla-P4], gke: [nvidia-tesla-p4]}
  p40: {memory: 24, product: [Tesla-P40]}
  p100-12gb: {family: p100, memory: 12, product: [Tesla-P100-PCIE-12GB], gke: [nvidia-tesla-p100]}
  p100-16gb: {family: p100, memory: 16, product: [Tesla-P100-PCIE-16GB, Tesla-P100-SXM2-16GB], gke: [nvidia-tesla-p100]}
  v100-16gb: {family: v100, memory: 16, product: [Tesla-V100-SXM2-16GB, Tesla-V100-PCIE-16GB], gke: [nvidia-tesla-v100], coreweave: [Tesla_V100]}
  v100-32gb: {family: v100, memory: 32, product: [Tesla-V100-SXM2-32GB, Tesla-V100-PCIE-32GB, Tesla-V100-SXM3-32GB, Tesla-PG500-216], gke: [nvidia-tesla-v100], coreweave: [Tesla_V100]}
  v100s: {memory: 32, product: [Tesla-V100S-PCIE-32GB]}
  t4: {memory: 16, product: [Tesla-T4], gke: [nvidia-tesla-t4]}
  t4g: {memory: 16, product: [NVIDIA-T4G]}
  t400: {product: [NVIDIA-T400]}
  t400-4gb: {family: t400, memory: 4, product: [NVIDIA-T400-4GB], short: [t400-4gb]}
  a2: {memory: 16, product: [NVIDIA-A2]}
  a10: {memory: 24, product: [NVIDIA-A10], vgpu: [4Q, 8Q, 12Q, 24Q]}
  a10g: {memory: 24, product: [NVIDIA-A10G]}
  a16: {memory: 16, product: [NVIDIA-A16]}
  a30: {memory: 24, mig: true, product: [NVIDIA-A30]}
  a40: {memory: 48, product: [NVIDIA-A40], coreweave: [A40]}
  a100-40gb: {family: a100, memory: 40, mig: true, product: [NVIDIA-A100-SXM4-40GB, NVIDIA-A100-PCIE-40GB, A100-SXM4-40GB, A100-PCIE-40GB], gke: [nvidia-tesla-a100], coreweave: [A100_PCIE_40GB]}
  a100-80gb: {family: a100, memory: 80, mig: true, product: [NVIDIA-A100-SXM4-80GB, NVIDIA-A100-80GB-PCIe], gke: [nvidia-a100-80gb], coreweave: [A100_NVLINK_80GB, A100_PCIE_80GB]}
  a800-40gb: {family: a800, memory: 40, mig: true, product: [NVIDIA-A800-40GB-Active]}
  a800-80gb: {family: a800, memory: 80, mig: true, product: [NVIDIA-A800-SXM4-80GB, NVIDIA-A800-80GB-PCIe]}
  l2: {product: [NVIDIA-L2]}
  l4: {memory: 24, product: [NVIDIA-L4], vgpu: [3Q, 6Q, 12Q], gke: [nvidia-l4]}
  l20: {memory: 48, product: [NVIDIA-L20]}
  l40: {memory: 48, product: [NVIDIA-L40], coreweave: [L40]}
  l40g: {product: [NVIDIA-L40G]}
  l40s: {memory: 48, product: [NVIDIA-L40S], coreweave: [L40S]}
  h100: {memory: 80, mig: true, product: [NVIDIA-H100-80GB-HBM3, NVIDIA-H100-PCIe, NVIDIA-H100], gke: [nvidia-h100-80gb, nvidia-h100-mega-80gb], coreweave: [H100_NVLINK_80GB]}
  h100-nvl: {memory: 94, mig: true, product: [NVIDIA-H100-NVL]}
  h800: {memory: 80, mig: true, product: [NVIDIA-H800, NVIDIA-H800-PCIe]}
  h800-nvl: {product: [NVIDIA-H800-NVL]}
  h20: {memory: 96, mig: true, product: [NVIDIA-H20]}
  h20-3e: {memory: 141, mig: true, product: [NVIDIA-H20-3e]}
  h200: {memory: 141, mig: true, product: [NVIDIA-H200], gke: [nvidia-h200-141gb]}
  h200-nvl: {family: h200, memory: 141, mig: true, product: [NVIDIA-H200-NVL]}
  gh200-96gb: {family: gh200, memory: 96, mig: true, product: [NVIDIA-GH200-480GB, NVIDIA-GH200-120GB]}
  gh200-144gb: {family: gh200, memory: 144, mig: true, product: [NVIDIA-GH200-144G-HBM3e]}
  b200: {memory: 180, mig: true, product: [NVIDIA-B200], gke: [nvidia-b200]}
  b300: {memory: 270, mig: true, product: [NVIDIA-B300-SXM6-AC]}
  gb10: {memory: 128, product: [NVIDIA-GB10]}
  gb200: {memory: 186, mig: true, product: [NVIDIA-GB200], gke: [nvidia-gb200]}
  gb300: {memory: 288, mig: true, product: [NVIDIA-GB300], gke: [nvidia-gb300]}
  rtx-3090: {memory: 24, product: [NVIDIA-GeForce-RTX-3090]}
  rtx-4090: {memory: 24, product: [NVIDIA-GeForce-RTX-4090]}
  rtx-5090: {memory: 32, product: [NVIDIA-GeForce-RTX-5090]}
  rtx-a4000: {memory: 16, product: [NVIDIA-RTX-A4000], coreweave: [RTX_A4000]}
  rtx-a5000: {memory: 24, product: [NVIDIA-RTX-A5000], coreweave: [RTX_A5000]}
  rtx-a6000: {memory: 48, product: [NVIDIA-RTX-A6000], coreweave: [RTX_A6000]}
  quadro-rtx-6000: {memory: 24, product: [Quadro-RTX-6000]}
  quadro-rtx-8000: {memory: 48, product: [Quadro-RTX-8000]}
  rtx-6000-ada: {memory: 48, product: [NVIDIA-RTX-6000-Ada-Generation]}
  rtx-pro-4500: {memory: 32, product: [NVIDIA-RTX-PRO-4500-Blackwell, NVIDIA-RTX-PRO-4500-Blackwell-Server-Edition]}
  rtx-pro-6000: {memory: 96, mig: rtx-pro-6000, product: [NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition, NVIDIA-RTX-PRO-6000-Blackwell-Workstation-Edition, NVIDIA-RTX-PRO-6000-Blackwell-Max-Q-Workstation-Edition], gke: [nvidia-rtx-pro-6000], short: [rtx-pro-server-6000]}
  mi210: {vendor: amd, memory: 64, amd: [AMD_Instinct_MI210]}
  mi250x: {vendor: amd, memory: 64, amd: [AMD_Instinct_MI250X, AMD_Instinct_MI250X_MI250]}  # each of its two dies is a device
  mi300a: {vendor: amd, memory: 128, amd: [AMD_Instinct_MI300A]}
  mi300x: {vendor: amd, memory: 192, amd: [AMD_Instinct_MI300X_OAM, AMD_Instinct_MI300X, AMD_Instinct_MI300X_VF, AMD_Instinct_MI300X_HF]}
  mi308x: {vendor: amd, memory: 192, amd: [AMD_Instinct_MI308X_OAM, AMD_Instinct_MI308X]}
  mi325x: {vendor: amd, memory: 256, amd: [AMD_Instinct_MI325_OAM, AMD_Instinct_MI325X, AMD_Instinct_MI325X_VF]}
  mi350x: {vendor: amd, memory: 288, amd: [AMD_Instinct_MI350_OAM, AMD_Instinct_MI350X, AMD_Instinct_MI350X_VF]}
  mi355x: {vendor: amd, memory: 288, amd: [AMD_Instinct_MI355_OAM, AMD_Instinct_MI355X, AMD_Instinct_MI355X_VF]}
  radeon-pro-v520: {vendor: amd, memory: 8}
  radeon-pro-v620: {vendor: amd, memory: 32}
  radeon-pro-v710: {vendor: amd}
  flex-140: {vendor: intel, intel: [Flex_140]}
  flex-170: {vendor: intel, intel: [Flex_170]}
  max-1100: {vendor: intel, intel: [Max_1100]}
  max-1550: {vendor: intel, intel: [Max_1550]}

# Resources of whole cards, with the fields of GpuResource. Those of a sharing scheme are in its file under sharing/.
resources:
  - {name: nvidia.com/gpu, taint: nvidia.com/gpu}
  - {pattern: 'nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)', taint: nvidia.com/gpu}
  - {name: amd.com/gpu, taint: amd.com/gpu}
  - {pattern: 'amd\.com/[sdtqc]px_nps[0-9]', taint: amd.com/gpu, piece: slice}
  - {name: gpu.intel.com/i915, taint: gpu.intel.com/i915}
  - {name: gpu.intel.com/xe, taint: gpu.intel.com/xe}
  - {pattern: 'gpu\.intel\.com/(millicores|memory\.max|tiles)', unit: compute}
  - {name: habana.ai/gaudi, taint: habana.ai/gaudi}

# A name with one of these words is a network device, even if it starts like a card's: nvidia.com/h100_rdma.
networkWords: [ib, infiniband, rdma, roce, sriov, vf, nic, net, network, eth, bridge, mlnx, mlx, hostdev, nvswitch]

# Names that were probably meant to be one of the above, in any case. NVIDIA's network resources have names of the
# site's choosing, so an unknown name under nvidia.com is not enough. One that some node offers is no mistake: a
# site may rename its GPUs.
nearMisses:
  - 'gpus?'
  - '(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)'
  - '(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*'
  - 'nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)'
  - 'gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)'
  - 'habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)'
