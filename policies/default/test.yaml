apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: ../default.yaml
fleet: fleet.yaml
cases:
  - name: a plain GPU pod reaches every GPU node
    manifests:
      kind: Pod
      spec: &one-gpu {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect: {verdict: admitted, codes: [], nodes: [a100-1, t4-1]}

  - name: an annotation chooses the card
    manifests:
      kind: Pod
      metadata: {annotations: {gpu-policy/min-gpu-memory: 40GB}}
      spec: *one-gpu
    expect: {models: [a100]}

  - name: a pod that is larger than any node is refused
    manifests:
      kind: Pod
      spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 8}}}]}
    expect: {verdict: denied, codes: [never-fits]}
