# Written by `make deploy`, for the default policy. For another policy, use `gpu-policy manifests`.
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
  - karpenter.sh
  resources:
  - nodepools
  verbs:
  - list
  - watch
- apiGroups:
  - karpenter.sh
  resources:
  - nodeoverlays
  verbs:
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
  - cloud.google.com
  resources:
  - computeclasses
  verbs:
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments
  verbs:
  - list
  - watch
- apiGroups:
  - machine.openshift.io
  resources:
  - machinesets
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
  - resource.k8s.io
  resources:
  - resourceslices
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaims
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaimtemplates
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - limitranges
  verbs:
  - list
  - watch
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - localqueues
  verbs:
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - clusterqueues
  verbs:
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - cohorts
  verbs:
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - resourceflavors
  verbs:
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - topologies
  verbs:
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - admissionchecks
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.volcano.sh
  resources:
  - queues
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.run.ai
  resources:
  - queues
  verbs:
  - list
  - watch
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainingruntimes
  verbs:
  - list
  - watch
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - clustertrainingruntimes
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
  resourceNames:
  - gpu-policy-last-good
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
