apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: policy.yaml
fleet: fleet.yaml
date: "2030-06-30"
cases:
  - name: a lab has its own nodes and the shared ones
    namespace: lab-nlp
    manifests: &one
      kind: Pod
      spec: &one-spec {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect: {nodes: [l4-1, a40-1, nlp-1]}
  - name: a department owns by its namespaces' label
    namespace: genomics
    manifests: *one
    expect: {nodes: [l4-1, a40-1, bio-1]}
  - name: tolerating everything opens no lab's node
    manifests: {kind: Pod, spec: {<<: *one-spec, tolerations: [{operator: Exists}]}}
    expect: {nodes: [l4-1, a40-1]}
  - name: a card that only a lab has is refused
    manifests: {kind: Pod, metadata: {annotations: {gpu-policy/models: h100}}, spec: *one-spec}
    expect: {verdict: denied, codes: [reserved-node]}
  - name: one card does not come with all the CPUs
    manifests: {kind: Pod, spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1, cpu: 60}}}]}}
    expect: {verdict: denied, codes: [too-much-per-gpu]}
  - name: no job takes more than sixteen cards at once
    manifests: {apiVersion: batch/v1, kind: Job, spec: {parallelism: 17, template: {spec: *one-spec}}}
    expect: {verdict: denied}
  - name: a course's job ends after eight hours
    namespace: course-ml
    manifests: {apiVersion: batch/v1, kind: Job, spec: {template: {spec: *one-spec}}}
    expect: {models: [l4], pod: {spec: {activeDeadlineSeconds: 28800}}}
  - name: the exception holds on its last day
    namespace: course-deep-learning
    manifests: &a40 {kind: Pod, metadata: {annotations: {gpu-policy/models: a40}}, spec: *one-spec}
    expect: {verdict: admitted, models: [a40]}
  - name: and not on the next
    namespace: course-deep-learning
    date: "2030-07-01"
    manifests: *a40
    expect: {verdict: denied, codes: [forbidden-model]}
  - name: a pod with no GPU may not insist on a GPU node
    manifests: {kind: Pod, spec: {nodeSelector: {nvidia.com/gpu.product: NVIDIA-A40}, containers: [{name: main, image: app}]}}
    expect: {verdict: denied, codes: [ordinary-pod-on-gpu-node]}
