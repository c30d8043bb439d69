apiVersion: gpu-policy/v1
kind: GPUPolicy
rules:
  - name: keep-nodes-free
    match: {namespaces: [packed]}
    pack: true
