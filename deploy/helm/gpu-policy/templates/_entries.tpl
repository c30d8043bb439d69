{{- /* Written by `make deploy`, from dev/chart/. */}}
{{- define "gpu-policy.MutatingWebhookConfiguration" }}
{{- $policy := include "gpu-policy.policy" . | fromJson }}
- name: place.gpu-policy.internal
  admissionReviewVersions: ["v1"]
  sideEffects: None
  failurePolicy: Ignore
  {{- if $policy.guardOrdinaryPods }}
  timeoutSeconds: 3
  {{- else }}
  timeoutSeconds: 10
  {{- end }}
  clientConfig:
    service:
      namespace: {{ $.Release.Namespace | toJson }}
      name: gpu-policy
      path: /mutate
  rules:
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: ["CREATE"]
      resources: ["pods"]
    {{- if not (has "dra" $policy.ignoreSources) }}
    - apiGroups: ["resource.k8s.io"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["resourceclaims"]
    {{- end }}
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ concat (list "gpu-operator" "gpu-operator-resources" "kai-resource-reservation" "kube-system" "nvidia-gpu-operator" "runai-reservation" $.Release.Namespace) $policy.exempt | uniq | sortAlpha | toJson }}
  reinvocationPolicy: IfNeeded
  matchConditions:
    - name: gpu-pod
      expression: |
      {{- if not (has "dra" $policy.ignoreSources) }}
        request.kind.kind == 'ResourceClaim' ? oldObject == null || object.spec != oldObject.spec :
      {{- end }}
        (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
            (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
      {{- if not ($policy.gpuResources) }}
            name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
      {{- end }}
      {{- if not ($policy.gpuResources) }}
            !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      {{- end }}
      {{- if $policy.gpuResources }}
            (name.lowerAscii() in {{ include "gpu-policy.spellings" $policy }} || name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
      {{- end }}
      {{- if $policy.gpuResources }}
            !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)')))))
      {{- end }}
        || object.metadata.?annotations[?'gpu-fraction'].orValue('').matches(r'^(?:\+?(?:(?:(?:0_?)*[1-9](?:_?[0-9])*(?:\.(?:[0-9](?:_?[0-9])*)?)?|(?:0(?:_?0)*)?\.(?:0_?)*[1-9](?:_?[0-9])*)(?:[eE][+-]?[0-9](?:_?[0-9])*)?|0[xX](?:_?(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*(?:\.(?:[0-9a-fA-F](?:_?[0-9a-fA-F])*)?)?|(?:_?0(?:_?0)*)?\.(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*)[pP][+-]?[0-9](?:_?[0-9])*)|[nN][aA][nN])$')
        || object.metadata.?annotations[?'gpu-memory'].orValue('').matches(r'^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$')
      {{- if not (has "dra" $policy.ignoreSources) }}
        || size(object.spec.?resourceClaims.orValue([])) > 0 || (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
      {{- end }}
      {{- if not (has "dra" $policy.ignoreSources) }}
          c.?resources.?limits.orValue({}).exists(name, name.startsWith('deviceclass.resource.kubernetes.io/')))
      {{- end }}
      {{- if $policy.guardOrdinaryPods }}
        || !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
      {{- end }}
# This line keeps the newline that ends the last expression, and so the digest.
{{- end }}
{{- define "gpu-policy.ValidatingWebhookConfiguration" }}
{{- $policy := include "gpu-policy.policy" . | fromJson }}
- name: pods.gpu-policy.internal
  admissionReviewVersions: ["v1"]
  sideEffects: None
  {{- if $policy.enforces }}
  failurePolicy: Fail
  {{- else }}
  failurePolicy: Ignore
  {{- end }}
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: {{ $.Release.Namespace | toJson }}
      name: gpu-policy
      path: /validate
  rules:
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["pods"]
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ concat (list "gpu-operator" "gpu-operator-resources" "kai-resource-reservation" "kube-system" "nvidia-gpu-operator" "runai-reservation" $.Release.Namespace) $policy.exempt | uniq | sortAlpha | toJson }}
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
      {{- if not ($policy.gpuResources) }}
            name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
      {{- end }}
      {{- if not ($policy.gpuResources) }}
            !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      {{- end }}
      {{- if $policy.gpuResources }}
            (name.lowerAscii() in {{ include "gpu-policy.spellings" $policy }} || name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
      {{- end }}
      {{- if $policy.gpuResources }}
            !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)')))))
      {{- end }}
        || object.metadata.?annotations[?'gpu-fraction'].orValue('').matches(r'^(?:\+?(?:(?:(?:0_?)*[1-9](?:_?[0-9])*(?:\.(?:[0-9](?:_?[0-9])*)?)?|(?:0(?:_?0)*)?\.(?:0_?)*[1-9](?:_?[0-9])*)(?:[eE][+-]?[0-9](?:_?[0-9])*)?|0[xX](?:_?(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*(?:\.(?:[0-9a-fA-F](?:_?[0-9a-fA-F])*)?)?|(?:_?0(?:_?0)*)?\.(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*)[pP][+-]?[0-9](?:_?[0-9])*)|[nN][aA][nN])$')
        || object.metadata.?annotations[?'gpu-memory'].orValue('').matches(r'^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$')
        )
- name: workloads.gpu-policy.internal
  admissionReviewVersions: ["v1"]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service:
      namespace: {{ $.Release.Namespace | toJson }}
      name: gpu-policy
      path: /validate
  rules:
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["replicationcontrollers"]
    - apiGroups: ["apps"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["deployments", "replicasets", "statefulsets", "daemonsets"]
    - apiGroups: ["batch"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["jobs", "cronjobs"]
    - apiGroups: ["batch.volcano.sh"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["jobs", "cronjobs"]
    - apiGroups: ["kubeflow.org"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["pytorchjobs", "tfjobs", "mpijobs", "xgboostjobs", "paddlejobs", "jaxjobs", "notebooks"]
    - apiGroups: ["trainer.kubeflow.org"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["trainjobs", "trainingruntimes", "clustertrainingruntimes"]
    - apiGroups: ["ray.io"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["rayclusters", "rayjobs", "rayservices", "raycronjobs"]
    - apiGroups: ["jobset.x-k8s.io"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["jobsets"]
    - apiGroups: ["leaderworkerset.x-k8s.io"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["leaderworkersets"]
    - apiGroups: ["disaggregatedset.x-k8s.io"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["disaggregatedsets"]
    - apiGroups: ["argoproj.io"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["workflows", "workflowtemplates", "clusterworkflowtemplates", "cronworkflows", "rollouts"]
    - apiGroups: ["serving.kserve.io"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["inferenceservices", "llminferenceservices", "servingruntimes", "clusterservingruntimes"]
    - apiGroups: ["serving.knative.dev"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["services"]
    - apiGroups: ["sparkoperator.k8s.io"]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["sparkapplications", "scheduledsparkapplications"]
    {{- range $policy.workloads }}
    - apiGroups: {{ list .group | toJson }}
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: {{ list .resource | toJson }}
    {{- end }}
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ concat (list "gpu-operator" "gpu-operator-resources" "kai-resource-reservation" "kube-system" "nvidia-gpu-operator" "runai-reservation" $.Release.Namespace) $policy.exempt | uniq | sortAlpha | toJson }}
  matchConditions:
    - name: applied-by-someone
      expression: |
        !has(object.metadata.deletionTimestamp) && !(
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) &&
          request.userInfo.?username.orValue('').startsWith('system:') &&
          !request.userInfo.username.startsWith('system:serviceaccount:' + request.?namespace.orValue('') + ':'))
- name: other-pods.gpu-policy.internal
  admissionReviewVersions: ["v1"]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service:
      namespace: {{ $.Release.Namespace | toJson }}
      name: gpu-policy
      path: /validate
  rules:
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: ["CREATE"]
      resources: ["pods"]
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: ["UPDATE"]
      resources: ["pods/ephemeralcontainers", "pods/resize"]
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ concat (list "gpu-operator" "gpu-operator-resources" "kai-resource-reservation" "kube-system" "nvidia-gpu-operator" "runai-reservation" $.Release.Namespace) $policy.exempt | uniq | sortAlpha | toJson }}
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
      {{- if not ($policy.gpuResources) }}
            name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
      {{- end }}
      {{- if not ($policy.gpuResources) }}
            !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      {{- end }}
      {{- if $policy.gpuResources }}
            (name.lowerAscii() in {{ include "gpu-policy.spellings" $policy }} || name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
      {{- end }}
      {{- if $policy.gpuResources }}
            !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)')))))
      {{- end }}
        || object.metadata.?annotations[?'gpu-fraction'].orValue('').matches(r'^(?:\+?(?:(?:(?:0_?)*[1-9](?:_?[0-9])*(?:\.(?:[0-9](?:_?[0-9])*)?)?|(?:0(?:_?0)*)?\.(?:0_?)*[1-9](?:_?[0-9])*)(?:[eE][+-]?[0-9](?:_?[0-9])*)?|0[xX](?:_?(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*(?:\.(?:[0-9a-fA-F](?:_?[0-9a-fA-F])*)?)?|(?:_?0(?:_?0)*)?\.(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*)[pP][+-]?[0-9](?:_?[0-9])*)|[nN][aA][nN])$')
        || object.metadata.?annotations[?'gpu-memory'].orValue('').matches(r'^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$')
        : oldObject != null || !(
        (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
          [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
            (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
      {{- if not ($policy.gpuResources) }}
            name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
      {{- end }}
      {{- if not ($policy.gpuResources) }}
            !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      {{- end }}
      {{- if $policy.gpuResources }}
            (name.lowerAscii() in {{ include "gpu-policy.spellings" $policy }} || name.matches(r'^(tencent\.com/vcuda-core|tencent\.com/vcuda-memory|k8s\.amazonaws\.com/vgpu|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|nvidia\.com/gpu-[1-9][0-9]{0,2}gb|nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu([._-][a-z0-9._-]*|[a-z]?[0-9]*)|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
      {{- end }}
      {{- if $policy.gpuResources }}
            !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)')))))
      {{- end }}
        || object.metadata.?annotations[?'gpu-fraction'].orValue('').matches(r'^(?:\+?(?:(?:(?:0_?)*[1-9](?:_?[0-9])*(?:\.(?:[0-9](?:_?[0-9])*)?)?|(?:0(?:_?0)*)?\.(?:0_?)*[1-9](?:_?[0-9])*)(?:[eE][+-]?[0-9](?:_?[0-9])*)?|0[xX](?:_?(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*(?:\.(?:[0-9a-fA-F](?:_?[0-9a-fA-F])*)?)?|(?:_?0(?:_?0)*)?\.(?:0_?)*[1-9a-fA-F](?:_?[0-9a-fA-F])*)[pP][+-]?[0-9](?:_?[0-9])*)|[nN][aA][nN])$')
        || object.metadata.?annotations[?'gpu-memory'].orValue('').matches(r'^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$')
        )
- name: policy.gpu-policy.internal
  admissionReviewVersions: ["v1"]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service:
      namespace: {{ $.Release.Namespace | toJson }}
      name: gpu-policy
      path: /validate
  rules:
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: ["CREATE", "UPDATE"]
      resources: ["configmaps"]
    {{- if ne (get $policy.checks "node-mode-switch" | default "ignore") "ignore" }}
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: ["UPDATE"]
      resources: ["nodes"]
    {{- end }}
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values:
          - {{ $.Release.Namespace | toJson }}
  matchConditions:
    - name: the-policy
      expression: |
      {{- if ne (get $policy.checks "node-mode-switch" | default "ignore") "ignore" }}
        request.kind.kind == 'Node' ?
      {{- end }}
      {{- if ne (get $policy.checks "node-mode-switch" | default "ignore") "ignore" }}
        ['ack.node.gpu.schedule'].exists(key,
      {{- end }}
      {{- if ne (get $policy.checks "node-mode-switch" | default "ignore") "ignore" }}
          object.metadata.?labels[?key].orValue('') != oldObject.metadata.?labels[?key].orValue('')) :
      {{- end }}
        request.name in ['gpu-policy', 'gpu-policy-proposed']
# This line keeps the newline that ends the last expression, and so the digest.
{{- end }}
