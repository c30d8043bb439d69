# A university's shared cluster: two labs have bought nodes, and everyone shares the rest.
apiVersion: gpu-policy/v1
kind: GPUPolicy
help: Ask at https://wiki.example.com/gpus
guardOrdinaryPods: true

reservations:
  - name: nlp-lab
    nodes: {matchLabels: {lab: nlp}}
    owners: {namespaces: [lab-nlp]}
    tolerations: [{key: lab, value: nlp}]
  - name: bio-lab
    nodes: {matchLabels: {lab: bio}}
    owners: {namespaceSelector: {matchLabels: {department: biology}}}

rules:
  - name: fair-share
    maxPerGpu: {cpu: 8, memory: 64Gi}
    maxGpusPerWorkload: 16
  - name: courses
    match: {namespaces: ["course-*"]}
    allowedModels: [l4]
    maxGpusPerPod: 1
  - name: course-jobs
    match:
      namespaces: ["course-*"]
      podSelector: {matchExpressions: [{key: job-name, operator: Exists}]}
    maxRuntime: 8h

exceptions:
  - rules: [courses]
    match: {namespaces: [course-deep-learning]}
    until: "2030-06-30"
    reason: final projects
