# The nodes and namespaces of the practice cluster.
apiVersion: v1
kind: Node
metadata:
  name: cpu-1
  labels:
    kubernetes.io/hostname: cpu-1
    kubernetes.io/os: linux
    example.com/pool: cpu
status:
  capacity: {cpu: "32", memory: 128Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-2
  labels:
    kubernetes.io/hostname: cpu-2
    kubernetes.io/os: linux
    example.com/pool: cpu
status:
  capacity: {cpu: "32", memory: 128Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: t4-1
  labels:
    kubernetes.io/hostname: t4-1
    kubernetes.io/os: linux
    example.com/pool: old
    nvidia.com/gpu.product: Tesla-T4
    nvidia.com/gpu.count: "4"
    nvidia.com/gpu.memory: "15360"
spec:
  taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
status:
  capacity: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: l4-1
  labels:
    kubernetes.io/hostname: l4-1
    kubernetes.io/os: linux
    example.com/pool: small
    nvidia.com/gpu.product: NVIDIA-L4
    nvidia.com/gpu.count: "4"
    nvidia.com/gpu.memory: "23034"
spec:
  taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
status:
  capacity: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: h100-1
  labels:
    kubernetes.io/hostname: h100-1
    kubernetes.io/os: linux
    example.com/pool: large
    nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
    nvidia.com/gpu.count: "8"
    nvidia.com/gpu.memory: "81559"
spec:
  taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
status:
  capacity: {cpu: "96", memory: 1024Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: h100-2
  labels:
    kubernetes.io/hostname: h100-2
    kubernetes.io/os: linux
    example.com/pool: large
    nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
    nvidia.com/gpu.count: "8"
    nvidia.com/gpu.memory: "81559"
spec:
  taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
status:
  capacity: {cpu: "96", memory: 1024Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: h100-3
  labels:
    kubernetes.io/hostname: h100-3
    kubernetes.io/os: linux
    example.com/pool: large
    nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
    nvidia.com/gpu.count: "8"
    nvidia.com/gpu.memory: "81559"
spec:
  taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
status:
  capacity: {cpu: "96", memory: 1024Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Namespace
metadata: {name: research}
---
apiVersion: v1
kind: Namespace
metadata: {name: serving}
---
apiVersion: v1
kind: Namespace
metadata: {name: class-101}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: gpus, namespace: class-101}
spec:
  hard: {requests.nvidia.com/gpu: "1"}
