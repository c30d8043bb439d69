# Alibaba Cloud ACK, with whole cards on some nodes and shared memory (aliyun.com/gpu-mem, in GiB) on others.
apiVersion: gpu-policy/v1
kind: GPUPolicy

checks:
  node-mode-switch: deny  # ack.node.gpu.schedule may change only on a cordoned node

rules:
  - name: inference
    match: {namespaces: ["serve-*"]}
    maxGpuMemory: 8GB  # a share of a card, never a whole one

  - name: training
    match: {namespaces: ["train-*"]}
    allowedModels: [v100]
