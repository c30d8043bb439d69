# A small mixed fleet, in the form that `kubectl get nodes -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: cpu-1
      labels:
        kubernetes.io/hostname: cpu-1
    status:
      capacity: {cpu: "32", memory: 128Gi, pods: "110"}
      allocatable: {cpu: "32", memory: 128Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: t4-1
      labels:
        kubernetes.io/hostname: t4-1
        nvidia.com/gpu.product: Tesla-T4
        nvidia.com/gpu.count: "1"
        nvidia.com/gpu.memory: "15360"
    spec:
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    status:
      capacity: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "1"}
      allocatable: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "1"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: l4-1
      labels:
        kubernetes.io/hostname: l4-1
        nvidia.com/gpu.product: NVIDIA-L4
        nvidia.com/gpu.count: "2"
        nvidia.com/gpu.memory: "23034"
    spec:
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    status:
      capacity: {cpu: "24", memory: 96Gi, pods: "110", nvidia.com/gpu: "2"}
      allocatable: {cpu: "24", memory: 96Gi, pods: "110", nvidia.com/gpu: "2"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: a100-40-1
      labels:
        kubernetes.io/hostname: a100-40-1
        nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB
        nvidia.com/gpu.count: "8"
        nvidia.com/gpu.memory: "40960"
    spec:
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    status:
      capacity: {cpu: "96", memory: 1100Gi, pods: "110", nvidia.com/gpu: "8"}
      allocatable: {cpu: "96", memory: 1100Gi, pods: "110", nvidia.com/gpu: "8"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: a100-80-1
      labels:
        kubernetes.io/hostname: a100-80-1
        nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
        nvidia.com/gpu.count: "4"
        nvidia.com/gpu.memory: "81920"
    spec:
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    status:
      capacity: {cpu: "48", memory: 680Gi, pods: "110", nvidia.com/gpu: "4"}
      allocatable: {cpu: "48", memory: 680Gi, pods: "110", nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: h100-1
      labels:
        kubernetes.io/hostname: h100-1
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
        nvidia.com/gpu.count: "8"
        nvidia.com/gpu.memory: "81559"
    spec:
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    status:
      capacity: {cpu: "192", memory: 2000Gi, pods: "110", nvidia.com/gpu: "8"}
      allocatable: {cpu: "192", memory: 2000Gi, pods: "110", nvidia.com/gpu: "8"}
