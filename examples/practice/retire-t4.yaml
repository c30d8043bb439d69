apiVersion: gpu-policy/v1
kind: GPUPolicy
mode: enforce
rules:
  - name: retire-t4
    forbiddenModels: [t4]
