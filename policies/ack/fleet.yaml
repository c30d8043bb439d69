# Made-up nodes for test.yaml, in the form that `kubectl get nodes -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: v100-1
      labels:
        aliyun.accelerator/nvidia_name: Tesla-V100-SXM2-32GB
        aliyun.accelerator/nvidia_count: "8"
        aliyun.accelerator/nvidia_mem: 32768MiB
    spec:
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
    status:
      allocatable: {cpu: 80, memory: 320Gi, pods: 110, nvidia.com/gpu: 8}
  - apiVersion: v1
    kind: Node
    metadata:
      name: t4-shared
      labels:
        ack.node.gpu.schedule: cgpu
        aliyun.accelerator/nvidia_name: Tesla-T4
        aliyun.accelerator/nvidia_count: "4"
        aliyun.accelerator/nvidia_mem: 15360MiB
    spec:
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
    status:
      allocatable: {cpu: 96, memory: 372Gi, pods: 110, aliyun.com/gpu-mem: 60}
