apiVersion: gpu-policy/v1
kind: GPUPolicy
rules:
  - name: research-cards
    match: {namespaces: [research]}
    allowedModels: [h100]
