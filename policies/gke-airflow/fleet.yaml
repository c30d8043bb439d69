# Made-up nodes for test.yaml, in the form that `kubectl get nodes -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: gke-cpu-1
      labels:
        cloud.google.com/gke-nodepool: default-pool
    status:
      allocatable: {cpu: 8, memory: 30Gi, pods: 110}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gke-t4-1
      labels:
        cloud.google.com/gke-nodepool: t4-pool
        cloud.google.com/gke-accelerator: nvidia-tesla-t4
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    status:
      allocatable: {cpu: 8, memory: 30Gi, pods: 110, nvidia.com/gpu: 1}
