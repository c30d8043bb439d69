apiVersion: gpu-policy/v1
kind: GPUPolicy
mode: enforce
checks: {visible-devices: deny}
guardOrdinaryPods: true
tolerations: [{key: dedicated, value: gpu, effect: NoSchedule}]
rules:
  - name: gpu-namespaces-only
    match: {excludeNamespaces: [train, serve]}
    maxGpusPerPod: 0
  - name: pod-size
    maxGpusPerPod: 4
  - name: retire-t4
    forbiddenModels: [t4]
  - name: serving-cards
    match: {namespaces: [serve]}
    allowedModels: [l4, a100]
    defaultModels: [l4]
  - name: nvidia-runtime
    set: {runtimeClassName: nvidia}
  - name: fair-share
    match: {namespaces: [train]}
    maxPerGpu: {cpu: 24, memory: 256Gi}
  - name: job-deadline
    match: {podSelector: {matchExpressions: [{key: job-name, operator: Exists}]}}
    maxRuntime: 24h
