# The clouds' instance types with GPUs. No machine was launched to check a row. A type that is missing may still
# have a card, and a field that is left out is not established: neither ever refuses a pod.
#
# One entry holds the sizes of a family (on Azure, a series) that have the same card.
#   model    the catalogue's short name; model-labelled from the name that the source gives the card
#   label    the value of the cloud's own label for the card's name
#   mib      the memory of one card: EC2's figure on AWS, elsewhere the nominal size
#   vendor   nvidia unless given; arch: amd64 unless given
#   types    name: [cards, vCPUs, GiB of memory], for the whole machine. A fraction of a card is followed by its MiB.
#
# Sources
#   aws    aws/karpenter-provider-aws, website/content/en/preview/reference/instance-types.md at 1d927085d, and earlier
#          versions of it for retired types; getmoto/moto 5.2.7, moto/ec2/resources/instance_types.json.gz
#   azure  Azure/karpenter-provider-azure 352646f5, known_skus.yaml and supported-gpus.yaml; kubernetes/autoscaler
#          55c37cd5eb, azure_instance_types.go; kaito-project/kaito 056b8280b, azure_sku_handler.go; dstackai/gpuhunt
#          0.1.34; MicrosoftDocs/azure-compute-docs, sizes/gpu-accelerated/. Series and label follow from the size's name.
#   gcp    Cyclenerd/google-cloud-pricing-cost-calculator dac3128, machinetypes.csv; GoogleCloudPlatform/cluster-toolkit
#          104708037, machine_mappings.json; dstackai/gpuhunt 0.1.34. N1 is left out: its cards are attached at will.

aws:
  - family: dl1
    model: gaudi-hl-205
    label: gaudi-hl-205
    mib: 32768
    vendor: habana
    types:
      dl1.24xlarge: [8, 96, 768]
  - family: g2
    model: k520
    label: k520
    mib: 4096
    types:
      g2.2xlarge: [1, 8, 15]
      g2.8xlarge: [4, 32, 60]
  - family: g3
    model: m60
    label: m60
    mib: 8192
    types:
      g3.4xlarge: [1, 16, 122]
      g3.8xlarge: [2, 32, 244]
      g3.16xlarge: [4, 64, 488]
  - family: g3s
    model: m60
    label: m60
    mib: 8192
    types:
      g3s.xlarge: [1, 4, 30.5]
  - family: g4ad
    model: radeon-pro-v520
    label: radeon-pro-v520
    mib: 8192
    vendor: amd
    types:
      g4ad.xlarge: [1, 4, 16]
      g4ad.2xlarge: [1, 8, 32]
      g4ad.4xlarge: [1, 16, 64]
      g4ad.8xlarge: [2, 32, 128]
      g4ad.16xlarge: [4, 64, 256]
  - family: g4dn
    model: t4
    label: t4
    mib: 16384
    types:
      g4dn.xlarge: [1, 4, 16]
      g4dn.2xlarge: [1, 8, 32]
      g4dn.4xlarge: [1, 16, 64]
      g4dn.8xlarge: [1, 32, 128]
      g4dn.12xlarge: [4, 48, 192]
      g4dn.16xlarge: [1, 64, 256]
      g4dn.metal: [8, 96, 384]
  - family: g5
    model: a10g
    label: a10g
    mib: 22888
    types:
      g5.xlarge: [1, 4, 16]
      g5.2xlarge: [1, 8, 32]
      g5.4xlarge: [1, 16, 64]
      g5.8xlarge: [1, 32, 128]
      g5.12xlarge: [4, 48, 192]
      g5.16xlarge: [1, 64, 256]
      g5.24xlarge: [4, 96, 384]
      g5.48xlarge: [8, 192, 768]
  - family: g5g
    model: t4g
    label: t4g
    mib: 16384
    arch: arm64
    types:
      g5g.xlarge: [1, 4, 8]
      g5g.2xlarge: [1, 8, 16]
      g5g.4xlarge: [1, 16, 32]
      g5g.8xlarge: [1, 32, 64]
      g5g.16xlarge: [2, 64, 128]
      g5g.metal: [2, 64, 128]
  - family: g6
    model: l4
    label: l4
    mib: 22888
    types:
      g6.xlarge: [1, 4, 16]
      g6.2xlarge: [1, 8, 32]
      g6.4xlarge: [1, 16, 64]
      g6.8xlarge: [1, 32, 128]
      g6.12xlarge: [4, 48, 192]
      g6.16xlarge: [1, 64, 256]
      g6.24xlarge: [4, 96, 384]
      g6.48xlarge: [8, 192, 768]
  - family: g6e
    model: l40s
    label: l40s
    mib: 45776
    types:
      g6e.xlarge: [1, 4, 32]
      g6e.2xlarge: [1, 8, 64]
      g6e.4xlarge: [1, 16, 128]
      g6e.8xlarge: [1, 32, 256]
      g6e.12xlarge: [4, 48, 384]
      g6e.16xlarge: [1, 64, 512]
      g6e.24xlarge: [4, 96, 768]
      g6e.48xlarge: [8, 192, 1536]
  - family: g6f
    model: l4
    label: l4
    types:
      g6f.large: [1/8, 2, 8, 2861]
      g6f.xlarge: [1/8, 4, 16, 2861]
      g6f.2xlarge: [1/4, 8, 32, 5722]
      g6f.4xlarge: [1/2, 16, 64, 11444]
  - family: g7
    model: rtx-pro-4500
    label: rtx-pro-4500
    mib: 32768
    types:
      g7.2xlarge: [1, 8, 32]
      g7.4xlarge: [1, 16, 64]
      g7.8xlarge: [1, 32, 128]
      g7.12xlarge: [2, 48, 192]
      g7.24xlarge: [4, 96, 384]
      g7.48xlarge: [8, 192, 768]
      g7.metal: [8, 192, 768]
  - family: g7e
    model: rtx-pro-6000
    label: rtx-pro-server-6000
    mib: 98304
    types:
      g7e.2xlarge: [1, 8, 64]
      g7e.4xlarge: [1, 16, 128]
      g7e.8xlarge: [1, 32, 256]
      g7e.12xlarge: [2, 48, 512]
      g7e.24xlarge: [4, 96, 1024]
      g7e.48xlarge: [8, 192, 2048]
  - family: gr6
    model: l4
    label: l4
    mib: 22888
    types:
      gr6.4xlarge: [1, 16, 128]
      gr6.8xlarge: [1, 32, 256]
  - family: gr6f
    model: l4
    label: l4
    types:
      gr6f.4xlarge: [1/2, 16, 128, 11444]
  - family: p2
    model: k80
    label: k80
    mib: 12288
    types:
      p2.xlarge: [1, 4, 61]
      p2.8xlarge: [8, 32, 488]
      p2.16xlarge: [16, 64, 732]
  - family: p3
    model: v100-16gb
    label: v100
    mib: 16384
    types:
      p3.2xlarge: [1, 8, 61]
      p3.8xlarge: [4, 32, 244]
      p3.16xlarge: [8, 64, 488]
  - family: p3dn
    model: v100-32gb
    label: v100
    mib: 32768
    types:
      p3dn.24xlarge: [8, 96, 768]
  - family: p4d
    model: a100-40gb
    label: a100
    mib: 40960
    types:
      p4d.24xlarge: [8, 96, 1152]
  - family: p4de
    model: a100-80gb
    label: a100
    mib: 81920
    types:
      p4de.24xlarge: [8, 96, 1152]
  - family: p5
    model: h100
    label: h100
    mib: 81920
    types:
      p5.4xlarge: [1, 16, 256]
      p5.48xlarge: [8, 192, 2048]
  - family: p5e
    model: h200
    label: h200
    mib: 144384
    types:
      p5e.48xlarge: [8, 192, 2048]
  - family: p5en
    model: h200
    label: h200
    mib: 144384
    types:
      p5en.48xlarge: [8, 192, 2048]
  - family: p6-b200
    model: b200
    label: b200
    mib: 183359
    types:
      p6-b200.48xlarge: [8, 192, 2048]
  - family: p6-b300
    model: b300
    label: b300
    mib: 275040
    types:
      p6-b300.48xlarge: [8, 192, 4096]
  - family: p7-rubin
    model: rubin
    label: rubin
    mib: 254688
    types:
      p7-rubin.48xlarge: [8, 192, 3072]

azure:
  - family: NCCads_v5
    model: h100-nvl
    mib: 96256
    types:
      Standard_NCC40ads_H100_v5: [1, 40, 320]
  - family: NCadis_v5
    model: h100-nvl
    label: H100
    mib: 96256
    types:
      Standard_NC80adis_H100_v5: [2, 80, 640]
  - family: NCads_v4
    model: a10
    label: A10
    types:
      Standard_NC8ads_A10_v4: [1, 8, 100]
  - family: NCads_v4
    model: a10
    label: A10
    mib: 24576
    types:
      Standard_NC16ads_A10_v4: [1, 16, 200]
      Standard_NC32ads_A10_v4: [2, 32, 400]
  - family: NCads_v4
    model: a100-80gb
    label: A100
    mib: 81920
    types:
      Standard_NC24ads_A100_v4: [1, 24, 220]
      Standard_NC48ads_A100_v4: [2, 48, 440]
      Standard_NC96ads_A100_v4: [4, 96, 880]
  - family: NCads_v5
    model: h100-nvl
    label: H100
    mib: 96256
    types:
      Standard_NC40ads_H100_v5: [1, 40, 320]
  - family: NCas_v3
    model: t4
    label: T4
    mib: 16384
    types:
      Standard_NC4as_T4_v3: [1, 4, 28]
      Standard_NC8as_T4_v3: [1, 8, 56]
      Standard_NC16as_T4_v3: [1, 16, 110]
      Standard_NC64as_T4_v3: [4, 64, 440]
  - family: NCds_v6
    model: rtx-pro-6000
    arch: ""
    types:
      Standard_NC36ds_xl_RTXPRO6000BSE_v6: [null, 36, null]
      Standard_NC72ds_xl_RTXPRO6000BSE_v6: [null, 72, null]
      Standard_NC144ds_xl_RTXPRO6000BSE_v6: [null, 144, null]
      Standard_NC288ds_xl_RTXPRO6000BSE_v6: [null, 288, null]
  - family: NClds_v6
    model: rtx-pro-6000
    arch: ""
    types:
      Standard_NC24lds_xl_RTXPRO6000BSE_v6: [null, 24, null]
      Standard_NC36lds_xl_RTXPRO6000BSE_v6: [null, 36, null]
      Standard_NC72lds_xl_RTXPRO6000BSE_v6: [null, 72, null]
      Standard_NC144lds_xl_RTXPRO6000BSE_v6: [null, 144, null]
      Standard_NC288lds_xl_RTXPRO6000BSE_v6: [null, 288, null]
  - family: NCrs_v3
    model: v100-16gb
    mib: 16384
    types:
      Standard_NC24rs_v3: [4, 24, 448]
  - family: NCs_v3
    model: v100-16gb
    mib: 16384
    types:
      Standard_NC6s_v3: [1, 6, 112]
      Standard_NC12s_v3: [2, 12, 224]
      Standard_NC24s_v3: [4, 24, 448]
  - family: NDamsr_v4
    model: a100-80gb
    label: A100
    mib: 81920
    types:
      Standard_ND96amsr_A100_v4: [8, 96, 1800]
  - family: NDasr_v4
    model: a100-40gb
    mib: 40960
    types:
      Standard_ND96asr_v4: [8, 96, 900]
  - family: NDis_v5
    model: mi300x
    mib: 196608
    vendor: amd
    types:
      Standard_ND96is_MI300X_v5: [8, 96, 1850]
  - family: NDisr_v5
    model: h100
    label: H100
    mib: 81920
    types:
      Standard_ND96isr_H100_v5: [8, 96, 1900]
  - family: NDisr_v5
    model: h200
    label: H200
    mib: 144384
    types:
      Standard_ND96isr_H200_v5: [8, 96, 1850]
  - family: NDisr_v5
    model: mi300x
    mib: 196608
    vendor: amd
    types:
      Standard_ND96isr_MI300X_v5: [8, 96, 1850]
  - family: NDisr_v6
    model: gb200
    mib: 196608
    arch: arm64
    types:
      Standard_ND128isr_NDR_GB200_v6: [4, 128, 900]
  - family: NDisr_v6
    model: gb300
    mib: 294912
    arch: arm64
    types:
      Standard_ND128isr_GB300_v6: [4, 128, 864]
  - family: NDrs_v2
    model: v100-32gb
    mib: 32768
    types:
      Standard_ND40rs_v2: [8, 40, 672]
  - family: NGadms_v1
    model: radeon-pro-v620
    mib: 32768
    vendor: amd
    types:
      Standard_NG32adms_V620_v1: [1, 32, 176]
  - family: NGads_v1
    model: radeon-pro-v620
    mib: 32768
    vendor: amd
    types:
      Standard_NG8ads_V620_v1: [1/4, 8, 16, 8192]
      Standard_NG16ads_V620_v1: [1/2, 16, 32, 16384]
      Standard_NG32ads_V620_v1: [1, 32, 64]
  - family: NVadms_v5
    model: a10
    label: A10
    mib: 24576
    types:
      Standard_NV36adms_A10_v5: [1, 36, 880]
  - family: NVadms_v5
    model: radeon-pro-v710
    label: V710
    mib: 24576
    vendor: amd
    types:
      Standard_NV28adms_V710_v5: [1, 28, 160]
  - family: NVads_v5
    model: a10
    label: A10
    mib: 24576
    types:
      Standard_NV6ads_A10_v5: [1/6, 6, 55, 4096]
      Standard_NV12ads_A10_v5: [1/3, 12, 110, 8192]
      Standard_NV18ads_A10_v5: [1/2, 18, 220, 12288]
      Standard_NV36ads_A10_v5: [1, 36, 440]
      Standard_NV72ads_A10_v5: [2, 72, 880]
  - family: NVads_v5
    model: radeon-pro-v710
    label: V710
    mib: 24576
    vendor: amd
    types:
      Standard_NV4ads_V710_v5: [1/6, 4, 16, 4096]
      Standard_NV8ads_V710_v5: [1/3, 8, 32, 8192]
      Standard_NV12ads_V710_v5: [1/2, 12, 64, 12288]
      Standard_NV24ads_V710_v5: [1, 24, 128]
  - family: NVas_v4
    model: mi25
    mib: 16384
    vendor: amd
    types:
      Standard_NV4as_v4: [1/8, 4, 14, 2048]
      Standard_NV8as_v4: [1/4, 8, 28, 4096]
      Standard_NV16as_v4: [1/2, 16, 56, 8192]
      Standard_NV32as_v4: [1, 32, 112]
  - family: NVs_v2
    vendor: ""
    types:
      Standard_NV6s_v2: [1, 6, 112]
      Standard_NV12s_v2: [2, 12, 224]
      Standard_NV24s_v2: [4, 24, 448]
  - family: NVs_v3
    model: m60
    types:
      Standard_NV12s_v3: [1, 12, 112]
      Standard_NV24s_v3: [2, 24, 224]
      Standard_NV48s_v3: [4, 48, 448]

gcp:
  - family: a2
    model: a100-40gb
    label: nvidia-tesla-a100
    mib: 40960
    types:
      a2-highgpu-1g: [1, 12, 85]
      a2-highgpu-2g: [2, 24, 170]
      a2-highgpu-4g: [4, 48, 340]
      a2-highgpu-8g: [8, 96, 680]
      a2-megagpu-16g: [16, 96, 1360]
  - family: a2
    model: a100-80gb
    label: nvidia-a100-80gb
    mib: 81920
    types:
      a2-ultragpu-1g: [1, 12, 170]
      a2-ultragpu-2g: [2, 24, 340]
      a2-ultragpu-4g: [4, 48, 680]
      a2-ultragpu-8g: [8, 96, 1360]
  - family: a3
    types:
      a3-edgegpu-8g: [8, 208, 1872]
      a3-edgegpu-8g-nolssd: [8, 208, 1872]
  - family: a3
    model: h100
    label: nvidia-h100-80gb
    mib: 81920
    types:
      a3-highgpu-1g: [1, 26, 234]
      a3-highgpu-2g: [2, 52, 468]
      a3-highgpu-4g: [4, 104, 936]
      a3-highgpu-8g: [8, 208, 1872]
  - family: a3
    model: h100
    label: nvidia-h100-mega-80gb
    mib: 81920
    types:
      a3-megagpu-8g: [8, 208, 1872]
  - family: a3
    model: h200
    label: nvidia-h200-141gb
    mib: 144384
    types:
      a3-ultragpu-8g: [8, 224, 2952]
      a3-ultragpu-8g-nolssd: [8, 224, 2952]
  - family: a4
    model: b200
    label: nvidia-b200
    mib: 184320
    types:
      a4-highgpu-8g: [8, 224, 3968]
  - family: a4x
    model: gb200
    label: nvidia-gb200
    arch: arm64
    types:
      a4x-highgpu-4g: [4, 140, 884]
  - family: a4x
    model: gb300
    label: nvidia-gb300
    arch: arm64
    types:
      a4x-maxgpu-4g-metal: [4, 144, 960]
  - family: g2
    model: l4
    label: nvidia-l4
    mib: 24576
    types:
      g2-standard-4: [1, 4, 16]
      g2-standard-8: [1, 8, 32]
      g2-standard-12: [1, 12, 48]
      g2-standard-16: [1, 16, 64]
      g2-standard-24: [2, 24, 96]
      g2-standard-32: [1, 32, 128]
      g2-standard-48: [4, 48, 192]
      g2-standard-96: [8, 96, 384]
  - family: g4
    model: rtx-pro-6000
    label: nvidia-rtx-pro-6000
    mib: 98304
    types:
      g4-standard-6: [1/8, 6, 22, 12288]
      g4-standard-12: [1/4, 12, 45, 24576]
      g4-standard-24: [1/2, 24, 90, 49152]
      g4-standard-48: [1, 48, 180]
      g4-standard-96: [2, 96, 360]
      g4-standard-192: [4, 192, 720]
      g4-standard-384: [8, 384, 1440]
