# Written by `make deploy`, for the default policy. For another policy, use `gpu-policy manifests`.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
  annotations:
    gpu-policy/registration: 0f3e4938d493
    gpu-policy/knows-warnings: "true"
webhooks:
- name: place.gpu-policy.internal
  admissionReviewVersions:
  - v1
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: gpu-policy
      name: gpu-policy
      path: /mutate
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - '*'
    operations:
    - CREATE
    resources:
    - pods
  - apiGroups:
    - resource.k8s.io
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - resourceclaims
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpu-operator-resources
      - gpu-policy
      - kai-resource-reservation
      - kube-system
      - nvidia-gpu-operator
      - runai-reservation
  reinvocationPolicy: IfNeeded
  matchConditions:
  - name: gpu-pod
    expression: |
      request.kind.kind == 'ResourceClaim' ? oldObject == null || object.spec != oldObject.spec :
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
          (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
          name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
          !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      || object.metadata.?annotations[?'gpu-fraction'].orValue('').matches(r'^(?:\+?(?:(?:(?:0_?)*[1-9](?:_?[0-9])*(?:\.(?:[0-9](?:_?[0-9])*)?)?|(?:0(?:_?0)*)?\.(?:0_?)*[1-9](?:_?[0-9])*)(?:[eE][+-]?[0-9](?:_?[0-9])*)?|0[xX](?:_?(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*(?:\.(?:[0-9a-fA-F](?:_?[0-9a-fA-F])*)?)?|(?:_?0(?:_?0)*)?\.(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*)[pP][+-]?[0-9](?:_?[0-9])*)|[nN][aA][nN])$')
      || object.metadata.?annotations[?'gpu-memory'].orValue('').matches(r'^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$')
      || size(object.spec.?resourceClaims.orValue([])) > 0 || (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        c.?resources.?limits.orValue({}).exists(name, name.startsWith('deviceclass.resource.kubernetes.io/')))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
  annotations:
    gpu-policy/registration: 0f3e4938d493
    gpu-policy/knows-warnings: "true"
webhooks:
- name: pods.gpu-policy.internal
  admissionReviewVersions:
  - v1
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: gpu-policy
      name: gpu-policy
      path: /validate
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - pods
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpu-operator-resources
      - gpu-policy
      - kai-resource-reservation
      - kube-system
      - nvidia-gpu-operator
      - runai-reservation
  matchConditions:
  - name: gpu-pod
    expression: |
      (oldObject == null || !has(oldObject.spec.nodeName) && (
      ['aliyun.com/gpu-count'].exists(key,
        object.metadata.?labels[?key].orValue('') != oldObject.metadata.?labels[?key].orValue('')) ||
      ['gpu-fraction', 'gpu-memory', 'nvidia.com/use-gputype', 'gpu-fraction-num-devices'].exists(key,
        object.metadata.?annotations[?key].orValue('') != oldObject.metadata.?annotations[?key].orValue('')))) && (
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
          (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
          name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
          !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      || object.metadata.?annotations[?'gpu-fraction'].orValue('').matches(r'^(?:\+?(?:(?:(?:0_?)*[1-9](?:_?[0-9])*(?:\.(?:[0-9](?:_?[0-9])*)?)?|(?:0(?:_?0)*)?\.(?:0_?)*[1-9](?:_?[0-9])*)(?:[eE][+-]?[0-9](?:_?[0-9])*)?|0[xX](?:_?(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*(?:\.(?:[0-9a-fA-F](?:_?[0-9a-fA-F])*)?)?|(?:_?0(?:_?0)*)?\.(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*)[pP][+-]?[0-9](?:_?[0-9])*)|[nN][aA][nN])$')
      || object.metadata.?annotations[?'gpu-memory'].orValue('').matches(r'^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$')
      )
- name: workloads.gpu-policy.internal
  admissionReviewVersions:
  - v1
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service:
      namespace: gpu-policy
      name: gpu-policy
      path: /validate
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - replicationcontrollers
  - apiGroups:
    - apps
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - deployments
    - replicasets
    - statefulsets
    - daemonsets
  - apiGroups:
    - batch
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - jobs
    - cronjobs
  - apiGroups:
    - batch.volcano.sh
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - jobs
    - cronjobs
  - apiGroups:
    - kubeflow.org
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - pytorchjobs
    - tfjobs
    - mpijobs
    - xgboostjobs
    - paddlejobs
    - jaxjobs
    - notebooks
  - apiGroups:
    - trainer.kubeflow.org
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - trainjobs
    - trainingruntimes
    - clustertrainingruntimes
  - apiGroups:
    - ray.io
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - rayclusters
    - rayjobs
    - rayservices
    - raycronjobs
  - apiGroups:
    - jobset.x-k8s.io
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - jobsets
  - apiGroups:
    - leaderworkerset.x-k8s.io
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - leaderworkersets
  - apiGroups:
    - disaggregatedset.x-k8s.io
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - disaggregatedsets
  - apiGroups:
    - argoproj.io
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - workflows
    - workflowtemplates
    - clusterworkflowtemplates
    - cronworkflows
    - rollouts
  - apiGroups:
    - serving.kserve.io
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - inferenceservices
    - llminferenceservices
    - servingruntimes
    - clusterservingruntimes
  - apiGroups:
    - serving.knative.dev
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - services
  - apiGroups:
    - sparkoperator.k8s.io
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - sparkapplications
    - scheduledsparkapplications
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpu-operator-resources
      - gpu-policy
      - kai-resource-reservation
      - kube-system
      - nvidia-gpu-operator
      - runai-reservation
  matchConditions:
  - name: applied-by-someone
    expression: |
      !has(object.metadata.deletionTimestamp) && !(
        object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) &&
        request.userInfo.?username.orValue('').startsWith('system:') &&
        !request.userInfo.username.startsWith('system:serviceaccount:' + request.?namespace.orValue('') + ':'))
- name: other-pods.gpu-policy.internal
  admissionReviewVersions:
  - v1
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service:
      namespace: gpu-policy
      name: gpu-policy
      path: /validate
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - '*'
    operations:
    - CREATE
    resources:
    - pods
  - apiGroups:
    - ""
    apiVersions:
    - '*'
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    - pods/resize
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpu-operator-resources
      - gpu-policy
      - kai-resource-reservation
      - kube-system
      - nvidia-gpu-operator
      - runai-reservation
  matchConditions:
  - name: takes-cards-otherwise
    expression: |
      oldObject != null ? request.?subResource.orValue('') == 'resize' ||
        object.spec.?ephemeralContainers.orValue([]).exists(c, c.?env.orValue([]).exists(variable, variable.?name.orValue('') == 'NVIDIA_VISIBLE_DEVICES')) :
      size(object.spec.?resourceClaims.orValue([])) > 0 || (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        c.?resources.?limits.orValue({}).exists(name, name.startsWith('deviceclass.resource.kubernetes.io/'))) ||
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c, c.?env.orValue([]).exists(variable, variable.?name.orValue('') == 'NVIDIA_VISIBLE_DEVICES'))
  - name: ordinary-pod
    expression: |
      request.?subResource.orValue('') == 'resize' ? size(object.spec.?resourceClaims.orValue([])) > 0 || (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        c.?resources.?limits.orValue({}).exists(name, name.startsWith('deviceclass.resource.kubernetes.io/'))) ||
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
          (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
          name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
          !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      || object.metadata.?annotations[?'gpu-fraction'].orValue('').matches(r'^(?:\+?(?:(?:(?:0_?)*[1-9](?:_?[0-9])*(?:\.(?:[0-9](?:_?[0-9])*)?)?|(?:0(?:_?0)*)?\.(?:0_?)*[1-9](?:_?[0-9])*)(?:[eE][+-]?[0-9](?:_?[0-9])*)?|0[xX](?:_?(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*(?:\.(?:[0-9a-fA-F](?:_?[0-9a-fA-F])*)?)?|(?:_?0(?:_?0)*)?\.(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*)[pP][+-]?[0-9](?:_?[0-9])*)|[nN][aA][nN])$')
      || object.metadata.?annotations[?'gpu-memory'].orValue('').matches(r'^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$')
      : oldObject != null || !(
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
          (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
          name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
          !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      || object.metadata.?annotations[?'gpu-fraction'].orValue('').matches(r'^(?:\+?(?:(?:(?:0_?)*[1-9](?:_?[0-9])*(?:\.(?:[0-9](?:_?[0-9])*)?)?|(?:0(?:_?0)*)?\.(?:0_?)*[1-9](?:_?[0-9])*)(?:[eE][+-]?[0-9](?:_?[0-9])*)?|0[xX](?:_?(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*(?:\.(?:[0-9a-fA-F](?:_?[0-9a-fA-F])*)?)?|(?:_?0(?:_?0)*)?\.(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*)[pP][+-]?[0-9](?:_?[0-9])*)|[nN][aA][nN])$')
      || object.metadata.?annotations[?'gpu-memory'].orValue('').matches(r'^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$')
      )
- name: policy.gpu-policy.internal
  admissionReviewVersions:
  - v1
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service:
      namespace: gpu-policy
      name: gpu-policy
      path: /validate
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - configmaps
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: In
      values:
      - gpu-policy
  matchConditions:
  - name: the-policy
    expression: |
      request.name in ['gpu-policy', 'gpu-policy-proposed']
