{{- /* Written by `make deploy`, from dev/chart/. */}}
{{- $policy := include "gpu-policy.policy" . | fromJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-policy
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
rules:
  - apiGroups: [""]
    resources: ["nodes"]
    verbs: ["list", "watch"]
  - apiGroups: [""]
    resources: ["namespaces"]
    verbs: ["get", "list", "watch"]
  {{- if not (has "karpenter" $policy.ignoreSources) }}
  - apiGroups: ["karpenter.sh"]
    resources: ["nodepools"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "karpenter" $policy.ignoreSources) }}
  - apiGroups: ["karpenter.sh"]
    resources: ["nodeoverlays"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "cluster-autoscaler" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["cluster-autoscaler-status"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "compute-classes" $policy.ignoreSources) }}
  - apiGroups: ["cloud.google.com"]
    resources: ["computeclasses"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "cluster-api" $policy.ignoreSources) }}
  - apiGroups: ["cluster.x-k8s.io"]
    resources: ["machinedeployments"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "openshift-machines" $policy.ignoreSources) }}
  - apiGroups: ["machine.openshift.io"]
    resources: ["machinesets"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "dra" $policy.ignoreSources) }}
  - apiGroups: ["resource.k8s.io"]
    resources: ["deviceclasses"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "dra" $policy.ignoreSources) }}
  - apiGroups: ["resource.k8s.io"]
    resources: ["resourceslices"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "dra" $policy.ignoreSources) }}
  - apiGroups: ["resource.k8s.io"]
    resources: ["resourceclaims"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "dra" $policy.ignoreSources) }}
  - apiGroups: ["resource.k8s.io"]
    resources: ["resourceclaimtemplates"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "quotas" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["resourcequotas"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "quotas" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["limitranges"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "runtime-classes" $policy.ignoreSources) }}
  - apiGroups: ["node.k8s.io"]
    resources: ["runtimeclasses"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "priority-classes" $policy.ignoreSources) }}
  - apiGroups: ["scheduling.k8s.io"]
    resources: ["priorityclasses"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "volumes" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["persistentvolumeclaims"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "volumes" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["persistentvolumes"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "storage-classes" $policy.ignoreSources) }}
  - apiGroups: ["storage.k8s.io"]
    resources: ["storageclasses"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "daemonsets" $policy.ignoreSources) }}
  - apiGroups: ["apps"]
    resources: ["daemonsets"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["localqueues"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["clusterqueues"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["cohorts"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["resourceflavors"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["topologies"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["admissionchecks"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["scheduling.volcano.sh"]
    resources: ["queues"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["scheduling.run.ai"]
    resources: ["queues"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "training-runtimes" $policy.ignoreSources) }}
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["trainingruntimes"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if not (has "training-runtimes" $policy.ignoreSources) }}
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["clustertrainingruntimes"]
    verbs: ["list", "watch"]
  {{- end }}
  {{- if $.Values.certManager.enabled }}
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: ["mutatingwebhookconfigurations"]
    resourceNames: ["zz-gpu-policy"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if $.Values.certManager.enabled }}
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: ["validatingwebhookconfigurations"]
    resourceNames: ["gpu-policy"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if not $.Values.certManager.enabled }}
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: ["mutatingwebhookconfigurations"]
    resourceNames: ["zz-gpu-policy"]
    verbs: ["get", "list", "watch", "update"]
  {{- end }}
  {{- if not $.Values.certManager.enabled }}
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: ["validatingwebhookconfigurations"]
    resourceNames: ["gpu-policy"]
    verbs: ["get", "list", "watch", "update"]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-policy
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpu-policy
subjects:
  - kind: ServiceAccount
    name: gpu-policy
    namespace: {{ $.Release.Namespace | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["gpu-policy"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["gpu-policy-shapes"]
    verbs: ["get", "list", "watch", "update"]
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["gpu-policy-last-good"]
    verbs: ["get", "list", "watch", "update"]
  - apiGroups: [""]
    resources: ["configmaps"]
    verbs: ["create"]
  {{- if not $.Values.certManager.enabled }}
  - apiGroups: [""]
    resources: ["secrets"]
    resourceNames: ["gpu-policy-tls"]
    verbs: ["get", "list", "watch", "update"]
  {{- end }}
  {{- if not $.Values.certManager.enabled }}
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["create"]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gpu-policy
subjects:
  - kind: ServiceAccount
    name: gpu-policy
    namespace: {{ $.Release.Namespace | toJson }}
