apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: policy.yaml
fleet: fleet.yaml
cases:
  - name: a plain GPU pod passes the sku taint, and stays off spot nodes
    manifests:
      kind: Pod
      spec: &one-gpu {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect: {codes: [], nodes: [aks-a100-0, aks-t4-0]}

  - name: batch jobs reach spot nodes too
    namespace: batch
    manifests:
      kind: Pod
      metadata: {annotations: {gpu-policy/models: a100}}
      spec: *one-gpu
    expect:
      nodes: [aks-a100-0, aks-spot-0]
      pod: {spec: {nodeSelector: {example.com/gpu: a100-80gb}}}
