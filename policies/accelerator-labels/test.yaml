apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: policy.yaml
fleet: fleet.yaml
cases:
  - name: a pod that chooses nothing gets a T4
    manifests:
      kind: Pod
      spec: &one-gpu {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect:
      nodes: [t4-1]
      pod: {spec: {nodeSelector: {accelerator: nvidia-tesla-t4}}}

  - name: the default gives way when the pod is too large for it
    manifests:
      kind: Pod
      spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]}
    expect: {codes: [], models: [v100]}

  - name: the lab can use its prototype
    namespace: lab
    manifests: &prototype
      kind: Pod
      metadata: {annotations: {gpu-policy/models: lab-card}}
      spec: *one-gpu
    expect: {nodes: [lab-1]}

  - name: nobody else can
    manifests: *prototype
    expect: {verdict: denied, codes: [forbidden-model]}
