# Made-up nodes for test.yaml, in the form that `kubectl get nodes -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: t4-1
      labels:
        accelerator: nvidia-tesla-t4
    spec:
      taints:
        - {key: dedicated, value: gpu, effect: NoSchedule}
    status:
      allocatable: {cpu: 16, memory: 64Gi, pods: 110, nvidia.com/gpu: 2}
  - apiVersion: v1
    kind: Node
    metadata:
      name: v100-1
      labels:
        accelerator: nvidia-tesla-v100
    spec:
      taints:
        - {key: dedicated, value: gpu, effect: NoSchedule}
    status:
      allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
  - apiVersion: v1
    kind: Node
    metadata:
      name: lab-1
      labels:
        accelerator: proto-7
    spec:
      taints:
        - {key: dedicated, value: gpu, effect: NoSchedule}
    status:
      allocatable: {cpu: 16, memory: 64Gi, pods: 110, nvidia.com/gpu: 1}
