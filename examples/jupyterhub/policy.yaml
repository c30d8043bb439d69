apiVersion: gpu-policy/v1
kind: GPUPolicy
help: Questions go to the GPU team <gpu@example.com>.
rules:
  - name: notebooks
    match: {namespaces: [jupyterhub]}
    allowedModels: [l4, a100]
    maxGpusPerPod: 4
