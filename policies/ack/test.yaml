apiVersion: gpu-policy/v1
kind: GPUPolicyTest
policy: policy.yaml
fleet: fleet.yaml
cases:
  - name: inference gets a share of a card
    namespace: serve-search
    manifests:
      kind: Pod
      spec: {containers: [{name: main, image: app, resources: {limits: {aliyun.com/gpu-mem: 4}}}]}
    expect: {codes: [], nodes: [t4-shared]}

  - name: inference cannot take a whole card
    namespace: serve-search
    manifests: &whole
      kind: Pod
      spec: {containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect: {verdict: denied}

  - name: training can
    namespace: train-vision
    manifests: *whole
    expect: {models: [v100]}

  - name: a share must fit one card, whatever the node's total
    manifests:
      kind: Pod
      spec: &twenty {containers: [{name: main, image: app, resources: {limits: {aliyun.com/gpu-mem: 20}}}]}
    expect: {verdict: denied, codes: [never-fits]}

  - name: unless it is split over two
    manifests:
      kind: Pod
      metadata: {labels: {aliyun.com/gpu-count: "2"}}
      spec: *twenty
    expect: {nodes: [t4-shared]}
