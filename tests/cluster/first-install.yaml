# What the first release installed. Clusters have it, so it must always upgrade: never change it.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-policy
  namespace: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  resourceNames:
  - cluster-autoscaler-status
  verbs:
  - list
  - watch
- apiGroups:
  - karpenter.sh
  resources:
  - nodepools
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  resourceNames:
  - zz-gpu-policy
  verbs:
  - get
  - list
  - watch
  - update
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  resourceNames:
  - gpu-policy
  verbs:
  - get
  - list
  - watch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpu-policy
subjects:
- kind: ServiceAccount
  name: gpu-policy
  namespace: gpu-policy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpu-policy
  namespace: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  resourceNames:
  - gpu-policy
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  resourceNames:
  - gpu-policy-shapes
  verbs:
  - get
  - list
  - watch
  - update
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - secrets
  resourceNames:
  - gpu-policy-tls
  verbs:
  - get
  - list
  - watch
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-policy
  namespace: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gpu-policy
subjects:
- kind: ServiceAccount
  name: gpu-policy
  namespace: gpu-policy
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
value: 1000000000
description: GPU pods wait for gpu-policy.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu-policy
  namespace: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
data:
  policy.yaml: |
    apiVersion: gpu-policy/v1
    kind: GPUPolicy
    mode: enforce
---
apiVersion: v1
kind: Service
metadata:
  name: gpu-policy
  namespace: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
spec:
  selector:
    app.kubernetes.io/name: gpu-policy
  ports:
  - name: https
    port: 443
    targetPort: https
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-policy
  namespace: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-policy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpu-policy
    spec:
      serviceAccountName: gpu-policy
      priorityClassName: gpu-policy
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: gpu-policy
        matchLabelKeys:
        - pod-template-hash
      containers:
      - name: webhook
        image: gpu-policy:0.1.0
        args:
        - serve
        - --bind=:8443
        - --metrics-bind=:8080
        - --webhook-namespace=gpu-policy
        - --policy-from-cluster
        - --certs-from-cluster
        - --drain-seconds=10
        ports:
        - name: https
          containerPort: 8443
        - name: metrics
          containerPort: 8080
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
          limits:
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: 16Mi
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpu-policy
  namespace: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-policy
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
  annotations:
    gpu-policy/registration: 50f3a2c76cf4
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
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpu-operator-resources
      - gpu-policy
      - kube-system
  reinvocationPolicy: IfNeeded
  matchConditions:
  - name: gpu-pod
    expression: |
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
          (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
          name.matches(r'^(nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu[._-]?[a-z]?[0-9]*|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
          !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      || ['gpu-fraction', 'gpu-memory'].exists(key,
        object.metadata.?annotations[?key].orValue('').matches(r'^(0*[1-9][0-9]{0,8}(\.[0-9]*)?|0*\.[0-9]*[1-9][0-9]*)$'))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gpu-policy
  labels:
    app.kubernetes.io/name: gpu-policy
  annotations:
    gpu-policy/registration: 50f3a2c76cf4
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
      - kube-system
  matchConditions:
  - name: gpu-pod
    expression: |
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
          (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
          name.matches(r'^(nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu[._-]?[a-z]?[0-9]*|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
          !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      || ['gpu-fraction', 'gpu-memory'].exists(key,
        object.metadata.?annotations[?key].orValue('').matches(r'^(0*[1-9][0-9]{0,8}(\.[0-9]*)?|0*\.[0-9]*[1-9][0-9]*)$'))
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
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpu-operator-resources
      - gpu-policy
      - kube-system
  matchConditions:
  - name: applied-by-someone
    expression: |
      !has(object.metadata.deletionTimestamp) &&
      !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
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
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - gpu-operator
      - gpu-operator-resources
      - gpu-policy
      - kube-system
  matchConditions:
  - name: takes-cards-otherwise
    expression: |
      size(object.spec.?resourceClaims.orValue([])) > 0 ||
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        c.?env.orValue([]).exists(variable, variable.?name.orValue('') == 'NVIDIA_VISIBLE_DEVICES') ||
        c.?resources.?limits.orValue({}).exists(name, name.startsWith('deviceclass.resource.kubernetes.io/')))
  - name: ordinary-pod
    expression: |
      !((object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c,
        [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(asked, asked.exists(name,
          (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
          name.matches(r'^(nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?|nvidia\.com/(?i:(tesla|rtx|gtx|geforce|quadro|titan|grid|nvidia|pgpu|p4|p100|k[248]0|(a|b|h|l|t|v|ad|ga|gb|gh|gv|tu)[1-9]).*)|amd\.com/[sdtqc]px_nps[0-9]|gpu\.intel\.com/(millicores|memory\.max|tiles)|(?i:gpus?|(n[vida]{3,6}|amd|intel)([.,-]?[a-z]{2,4})?[/._-]+([gpu]{2,4}s?|v?gpu[._-]?(mem|core|share|count).*|mig.*)|(amd\.com|aliyun\.com|volcano\.sh)/v?gpu[a-z0-9._-]*|nvidia\.com/v?gpu[._-]?[a-z]?[0-9]*|gpu\.intel\.com/(i?[0-9]+|xe.?|gpus?)|habana(\.[a-z]+)?/(g[a-z]{3,5}[0-9]?|gpus?)))$') &&
          !name.matches(r'(?i)[/._-](ib|infiniband|rdma|roce|sriov|vf|nic|net|network|eth|bridge|mlnx|mlx|hostdev|nvswitch)[0-9]*([._-]|$)'))))
      || ['gpu-fraction', 'gpu-memory'].exists(key,
        object.metadata.?annotations[?key].orValue('').matches(r'^(0*[1-9][0-9]{0,8}(\.[0-9]*)?|0*\.[0-9]*[1-9][0-9]*)$')))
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
    expression: request.name == 'gpu-policy'
