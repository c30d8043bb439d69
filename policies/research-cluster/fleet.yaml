apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: cpu-1
      labels: {kubernetes.io/hostname: cpu-1}
    spec: {taints: []}
    status: {allocatable: {cpu: 64, memory: 512Gi, pods: 110}}
  - apiVersion: v1
    kind: Node
    metadata:
      name: l4-1
      labels: {kubernetes.io/hostname: l4-1, nvidia.com/gpu.product: NVIDIA-L4}
    spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
    status: {allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 4}}
  - apiVersion: v1
    kind: Node
    metadata:
      name: a40-1
      labels: {kubernetes.io/hostname: a40-1, nvidia.com/gpu.product: NVIDIA-A40}
    spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
    status: {allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}}
  - apiVersion: v1
    kind: Node
    metadata:
      name: nlp-1
      labels: {kubernetes.io/hostname: nlp-1, nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3, lab: nlp}
    spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}, {key: lab, value: nlp, effect: NoSchedule}]}
    status: {allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}}
  - apiVersion: v1
    kind: Node
    metadata:
      name: bio-1
      labels: {kubernetes.io/hostname: bio-1, nvidia.com/gpu.product: NVIDIA-L40S, lab: bio}
    spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
    status: {allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 4}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: default}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: lab-nlp}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: genomics, labels: {department: biology}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: course-ml}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: course-deep-learning}}
