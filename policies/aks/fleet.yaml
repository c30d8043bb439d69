# Made-up nodes for test.yaml, in the form that `kubectl get nodes -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: aks-t4-0
      labels:
        accelerator: nvidia
        kubernetes.azure.com/agentpool: t4
        example.com/gpu: t4
    spec:
      taints:
        - {key: sku, value: gpu, effect: NoSchedule}
    status:
      allocatable: {cpu: 8, memory: 52Gi, pods: 110, nvidia.com/gpu: 1}
  - apiVersion: v1
    kind: Node
    metadata:
      name: aks-a100-0
      labels:
        accelerator: nvidia
        kubernetes.azure.com/agentpool: a100
        example.com/gpu: a100-80gb
    spec:
      taints:
        - {key: sku, value: gpu, effect: NoSchedule}
    status:
      allocatable: {cpu: 48, memory: 420Gi, pods: 110, nvidia.com/gpu: 2}
  - apiVersion: v1
    kind: Node
    metadata:
      name: aks-spot-0
      labels:
        accelerator: nvidia
        kubernetes.azure.com/agentpool: spot
        example.com/gpu: a100-80gb
    spec:
      taints:
        - {key: sku, value: gpu, effect: NoSchedule}
        - {key: kubernetes.azure.com/scalesetpriority, value: spot, effect: NoSchedule}
    status:
      allocatable: {cpu: 48, memory: 420Gi, pods: 110, nvidia.com/gpu: 2}
