# Made-up nodes for test.yaml, in the form that `kubectl get nodes -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: a100-1
      labels:
        nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: 96, memory: 1024Gi, pods: 110, nvidia.com/gpu: 8}
  - apiVersion: v1
    kind: Node
    metadata:
      name: l4-1
      labels:
        nvidia.com/gpu.product: NVIDIA-L4
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: 24, memory: 96Gi, pods: 110, nvidia.com/gpu: 2}
