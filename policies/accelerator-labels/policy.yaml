# Nodes that you label and taint yourself:
#   kubectl label node NAME accelerator=nvidia-tesla-t4
#   kubectl taint node NAME dedicated=gpu:NoSchedule
apiVersion: gpu-policy/v1
kind: GPUPolicy

# `accelerator` is a built-in label. A value that the catalogue does not know needs an entry.
models:
  lab-card: {labelValues: [proto-7], memory: 48GB}

tolerations:
  - {key: dedicated, operator: Equal, value: gpu, effect: NoSchedule}

rules:
  - name: small-card-by-default
    defaultModels: [t4]

  - name: prototypes-stay-in-the-lab
    match: {excludeNamespaces: [lab]}
    allowedModels: [t4, v100]
