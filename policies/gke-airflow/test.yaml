apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: policy.yaml
fleet: fleet.yaml
cases:
  - name: a task with only a GPU limit gets a T4 and the toleration
    manifests:
      kind: Pod
      metadata: {labels: &task {kubernetes_pod_operator: "True"}}
      spec: &one-gpu {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect:
      models: [t4]
      pod: {spec: {tolerations: [{key: nvidia.com/gpu}]}}

  - name: one annotation reaches a pool that is scaled to zero
    manifests:
      kind: Pod
      metadata: {labels: *task, annotations: {gpu-policy/models: a100}}
      spec: *one-gpu
    expect: {codes: [], nodes: [a100-pool]}

  - name: a card that no pool has is refused at once
    manifests:
      kind: Pod
      metadata: {labels: *task, annotations: {gpu-policy/models: h100}}
      spec: *one-gpu
    expect: {verdict: denied, codes: [never-fits]}

  - name: a task cannot take a whole A100 node
    manifests:
      kind: Pod
      metadata: {labels: *task}
      spec: &eight-gpus {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 8}}}]}
    expect: {verdict: denied, codes: [too-many-gpus]}

  - name: other pods can
    manifests: {kind: Pod, spec: *eight-gpus}
    expect: {models: [a100]}
