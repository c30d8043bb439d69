# Made-up nodes for test.yaml, in the form that `kubectl get nodes -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: h100-1
      labels:
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
        nvidia.com/gpu.count: "8"
        nvidia.com/gpu.memory: "81559"
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: 192, memory: 1920Gi, pods: 110, nvidia.com/gpu: 8}
  - apiVersion: v1
    kind: Node
    metadata:
      name: a100-mig
      labels:
        nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB-MIG-1g.10gb
        nvidia.com/gpu.count: "14"
        nvidia.com/mig.strategy: single
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: 48, memory: 256Gi, pods: 110, nvidia.com/gpu: 14}
  - apiVersion: v1
    kind: Node
    metadata:
      name: t4-shared
      labels:
        nvidia.com/gpu.product: Tesla-T4-SHARED
        nvidia.com/gpu.count: "1"
        nvidia.com/gpu.replicas: "4"
        nvidia.com/gpu.sharing-strategy: time-slicing
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: 16, memory: 64Gi, pods: 110, nvidia.com/gpu: 4}
