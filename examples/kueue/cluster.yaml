# Three nodes, and one team's queue with a flavor for two of them.
apiVersion: v1
kind: Node
metadata:
  name: l4-1
  labels: {nvidia.com/gpu.product: NVIDIA-L4}
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: "96", memory: 1024Gi, pods: "110", nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Node
metadata:
  name: a100-1
  labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB}
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: "96", memory: 1024Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: h100-1
  labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: "96", memory: 1024Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: l4}
spec:
  nodeLabels: {nvidia.com/gpu.product: NVIDIA-L4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100}
spec:
  nodeLabels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: l4, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}
        - {name: a100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: gpus, namespace: research}
spec: {clusterQueue: research}
