# Volcano. Every GPU pod goes to its scheduler, whose binpack plugin can keep whole nodes free for large jobs.
# binpack counts GPUs only if binpack.resources lists nvidia.com/gpu, and the queues must exist.
apiVersion: gpu-policy/v1
kind: GPUPolicy

rules:
  # Of the rules that set the same value, the first wins.
  - name: training
    match: {namespaces: ["train-*"]}
    allowedModels: [a100]
    set:
      annotations: {scheduling.volcano.sh/queue-name: training}

  - name: everyone
    set:
      schedulerName: volcano
      annotations: {scheduling.volcano.sh/queue-name: default}
