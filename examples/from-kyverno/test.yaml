# One case for each old rule: a pod that it refused or changed, and what must now happen to that pod.
apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: policy.yaml
fleet: ../fleet.yaml
cases:
  - name: other namespaces get no GPU
    namespace: web
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        containers:
          - name: main
            image: example.com/app:1
            resources: {limits: {nvidia.com/gpu: 1}}
    expect: {verdict: denied, codes: [too-many-gpus]}
  - name: a pod has at most four GPUs
    namespace: train
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        containers:
          - name: main
            image: example.com/app:1
            resources: {limits: {nvidia.com/gpu: 8}}
    expect: {verdict: denied, codes: [too-many-gpus]}
  - name: a node selector cannot choose a retired card
    namespace: train
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        nodeSelector: {nvidia.com/gpu.product: Tesla-T4}
        containers:
          - name: main
            image: example.com/app:1
            resources: {limits: {nvidia.com/gpu: 1}}
    expect: {verdict: denied, codes: [forbidden-model]}
  - name: serving cannot choose an H100
    namespace: serve
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
        containers:
          - name: main
            image: example.com/app:1
            resources: {limits: {nvidia.com/gpu: 1}}
    expect: {verdict: denied, codes: [forbidden-model]}
  - name: serving gets an L4 by default
    namespace: serve
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        containers:
          - name: main
            image: example.com/app:1
            resources: {limits: {nvidia.com/gpu: 1}}
    expect: {verdict: admitted, models: [l4]}
  - name: a GPU pod gets the tolerations and the runtime
    namespace: train
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        containers:
          - name: main
            image: example.com/app:1
            resources: {limits: {nvidia.com/gpu: 1}}
    expect:
      pod:
        spec:
          tolerations: [{key: nvidia.com/gpu}, {key: dedicated}]
          runtimeClassName: nvidia
  - name: a Job's pod gets a deadline
    namespace: train
    manifests:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: example}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: main
                image: example.com/app:1
                resources: {limits: {nvidia.com/gpu: 1}}
    expect: {pod: {spec: {activeDeadlineSeconds: 86400}}}
  - name: one GPU does not come with a whole node's CPUs
    namespace: train
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        containers:
          - name: main
            image: example.com/app:1
            resources: {limits: {nvidia.com/gpu: 1, cpu: 48}}
    expect: {verdict: denied, codes: [too-much-per-gpu]}
  - name: a request needs a limit
    namespace: train
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        containers:
          - name: main
            image: example.com/app:1
            resources: {requests: {nvidia.com/gpu: 1}}
    expect: {verdict: denied, codes: [request-without-limit]}
  - name: a variable cannot take the cards
    namespace: web
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        containers:
          - name: main
            image: example.com/app:1
            env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]
    expect: {verdict: denied, codes: [visible-devices]}
  - name: a pod with no GPU stays off GPU nodes
    namespace: web
    manifests:
      apiVersion: v1
      kind: Pod
      metadata: {name: example}
      spec:
        nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}
        containers:
          - name: main
            image: example.com/app:1
    expect: {verdict: denied, codes: [ordinary-pod-on-gpu-node]}
