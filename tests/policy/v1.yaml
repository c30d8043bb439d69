# Every field of gpu-policy/v1. Users have files like this, so it must always load: add to it, but change nothing.
apiVersion: gpu-policy/v1
kind: GPUPolicy
mode: enforce
exempt:
  namespaces: [monitoring]
modelLabels: [example.com/card]
gpuResources: [example.com/accel]
tolerations:
  - {key: sku, operator: Equal, value: gpu, effect: NoSchedule}
models:
  lab-card: {labelValues: [proto-7], memory: 48GB}
  h100:
    tolerations: [{key: reserved, operator: Exists}]
autoscaler: detect
transientTaints: [example.com/burn-in]
poolsComplete: false
pools:
  - name: h100-burst
    maxNodes: 4
    labels: {cloud.google.com/gke-accelerator: nvidia-h100-80gb}
    taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    allocatable: {nvidia.com/gpu: 8, cpu: 200, memory: 1800Gi}
workloads: [{group: example.com, resource: trainers}]
checks: {visible-devices: deny}
rules:
  - name: training
    mode: enforce
    match:
      namespaces: ["train-*"]
      excludeNamespaces: [train-sandbox]
      namespaceSelector: {matchLabels: {team: vision}}
      podSelector: {matchExpressions: [{key: dag_id, operator: Exists}]}
    allowedModels: [a100, h100]
    forbiddenModels: [t4]
    defaultModels: [a100]
    preferredModels: [h100]
    wholeCards: true
    pack: true
    maxGpusPerPod: 8
    maxGpuMemory: 80GB
    set:
      nodeSelector: {cloud.google.com/gke-nodepool: gpu-pool}
      nodeSelectorTerms: []
      tolerations: []
      schedulerName: volcano
      runtimeClassName: nvidia
      annotations: {scheduling.volcano.sh/queue-name: training}
  - name: lab
    mode: warn
    match:
      namespaces: lab
      podSelector: {matchExpressions: [{key: tier, operator: In, values: research}]}
    allowedModels: lab-card
    set:
      nodeSelectorTerms:
        - matchExpressions: [{key: rack, operator: Gt, values: [4]}]
        - matchFields: [{key: metadata.name, operator: In, values: [bench-1]}]
      tolerations: [{key: lab, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
  - {name: fair, maxPerGpu: {cpu: 8, memory: 32Gi}, maxRuntime: 8h, maxGpusPerWorkload: 16}
ignoreSources: [dra]
help: Ask at https://wiki.example.com/gpus
guardOrdinaryPods: true
reservations:
  - {name: nlp-lab, nodes: {matchLabels: {lab: nlp}}, owners: {namespaces: [lab-nlp]}, tolerations: [{key: lab, value: nlp}]}
exceptions:
  - {rules: [fair], match: {namespaces: [ads]}, until: "2027-03-01", reason: launch}
