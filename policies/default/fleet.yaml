# Made-up nodes for test.yaml, in the form that `kubectl get nodes -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: t4-1
      labels:
        nvidia.com/gpu.product: Tesla-T4
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: 1}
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
      allocatable: {cpu: 48, memory: 384Gi, pods: 110, nvidia.com/gpu: 4}
