apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: policy.yaml
fleet: fleet.yaml
cases:
  - name: a training pod goes to Volcano's training queue
    namespace: train-vision
    manifests:
      kind: Pod
      spec: &one-gpu {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect:
      models: [a100]
      pod:
        metadata: {annotations: {scheduling.volcano.sh/queue-name: training}}
        spec: {schedulerName: volcano}

  - name: other GPU pods go to the default queue
    manifests: {kind: Pod, spec: *one-gpu}
    expect:
      pod: {metadata: {annotations: {scheduling.volcano.sh/queue-name: default}}}

  - name: a pod with no GPU keeps its scheduler
    manifests:
      kind: Pod
      spec: {containers: [{name: main, image: app}]}
    expect:
      pod: {spec: {schedulerName: null}}

  - name: a Volcano Job with a task that no node can hold is refused when it is applied
    manifests:
      apiVersion: batch.volcano.sh/v1alpha1
      kind: Job
      spec:
        tasks:
          - replicas: 2
            template:
              spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 16}}}]}
    expect: {verdict: denied, codes: [never-fits]}
