apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: policy.yaml
fleet: fleet.yaml
cases:
  - name: a student gets a slice
    namespace: class-101
    manifests:
      kind: Pod
      spec: &one-gpu {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect: {codes: [], nodes: [a100-mig]}

  - name: a student cannot ask for an H100
    namespace: class-101
    manifests:
      kind: Pod
      metadata: {annotations: {gpu-policy/models: h100}}
      spec: *one-gpu
    expect: {verdict: denied, codes: [forbidden-model]}

  - name: training gets whole H100s
    namespace: train-vision
    manifests: {kind: Pod, spec: *one-gpu}
    expect: {nodes: [h100-1]}

  - name: two replicas of a time-sliced card are not two cards
    manifests:
      kind: Pod
      metadata: {annotations: {gpu-policy/models: t4}}
      spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 2}}}]}
    expect: {verdict: admitted, codes: [shared-gpu-count]}

  - name: cards cannot be taken without asking
    manifests:
      kind: Pod
      spec: {containers: [{name: main, image: app, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}]}
    expect: {verdict: denied, codes: [visible-devices]}
