apiVersion: gpu-policy/v1
kind: GPUPolicy
mode: enforce
rules:
  - name: pack
    match: {namespaces: [research]}
    pack: true
