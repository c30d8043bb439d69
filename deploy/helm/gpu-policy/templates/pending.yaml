{{- /* Written by `make deploy`, from dev/chart/. */}}
{{- $policy := include "gpu-policy.policy" . | fromJson }}
{{- if ($.Values.pending).enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-policy-pending
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy-pending") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
{{- end }}
{{- if ($.Values.pending).enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-policy-pending
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy-pending") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
rules:
  - apiGroups: [""]
    resources: ["namespaces", "nodes", "pods", "resourcequotas"]
    verbs: ["list"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["get", "list", "create", "patch"]
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["cluster-autoscaler-status"]
    verbs: ["list"]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["workloads"]
    verbs: ["list"]
  - apiGroups: [""]
    resources: ["replicationcontrollers"]
    verbs: ["list"]
  - apiGroups: ["apps"]
    resources: ["daemonsets", "deployments", "replicasets", "statefulsets"]
    verbs: ["list"]
  - apiGroups: ["batch"]
    resources: ["cronjobs", "jobs"]
    verbs: ["list"]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["cronjobs", "jobs"]
    verbs: ["list"]
  - apiGroups: ["kubeflow.org"]
    resources: ["jaxjobs", "mpijobs", "notebooks", "paddlejobs", "pytorchjobs", "tfjobs", "xgboostjobs"]
    verbs: ["list"]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["clustertrainingruntimes", "trainingruntimes", "trainjobs"]
    verbs: ["list"]
  - apiGroups: ["ray.io"]
    resources: ["rayclusters", "raycronjobs", "rayjobs", "rayservices"]
    verbs: ["list"]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: ["jobsets"]
    verbs: ["list"]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: ["leaderworkersets"]
    verbs: ["list"]
  - apiGroups: ["disaggregatedset.x-k8s.io"]
    resources: ["disaggregatedsets"]
    verbs: ["list"]
  - apiGroups: ["argoproj.io"]
    resources: ["clusterworkflowtemplates", "cronworkflows", "rollouts", "workflows", "workflowtemplates"]
    verbs: ["list"]
  - apiGroups: ["serving.kserve.io"]
    resources: ["clusterservingruntimes", "inferenceservices", "llminferenceservices", "servingruntimes"]
    verbs: ["list"]
  - apiGroups: ["serving.knative.dev"]
    resources: ["services"]
    verbs: ["list"]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: ["scheduledsparkapplications", "sparkapplications"]
    verbs: ["list"]
  {{- range $policy.workloads }}
  - apiGroups: {{ list .group | toJson }}
    resources: {{ list .resource | toJson }}
    verbs: ["list"]
  {{- end }}
  {{- if not (has "karpenter" $policy.ignoreSources) }}
  - apiGroups: ["karpenter.sh"]
    resources: ["nodepools"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "karpenter" $policy.ignoreSources) }}
  - apiGroups: ["karpenter.sh"]
    resources: ["nodeoverlays"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "cluster-autoscaler" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["cluster-autoscaler-status"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "compute-classes" $policy.ignoreSources) }}
  - apiGroups: ["cloud.google.com"]
    resources: ["computeclasses"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "cluster-api" $policy.ignoreSources) }}
  - apiGroups: ["cluster.x-k8s.io"]
    resources: ["machinedeployments"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "openshift-machines" $policy.ignoreSources) }}
  - apiGroups: ["machine.openshift.io"]
    resources: ["machinesets"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "dra" $policy.ignoreSources) }}
  - apiGroups: ["resource.k8s.io"]
    resources: ["deviceclasses"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "dra" $policy.ignoreSources) }}
  - apiGroups: ["resource.k8s.io"]
    resources: ["resourceslices"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "dra" $policy.ignoreSources) }}
  - apiGroups: ["resource.k8s.io"]
    resources: ["resourceclaims"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "dra" $policy.ignoreSources) }}
  - apiGroups: ["resource.k8s.io"]
    resources: ["resourceclaimtemplates"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "quotas" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["resourcequotas"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "quotas" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["limitranges"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "runtime-classes" $policy.ignoreSources) }}
  - apiGroups: ["node.k8s.io"]
    resources: ["runtimeclasses"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "priority-classes" $policy.ignoreSources) }}
  - apiGroups: ["scheduling.k8s.io"]
    resources: ["priorityclasses"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "volumes" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["persistentvolumeclaims"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "volumes" $policy.ignoreSources) }}
  - apiGroups: [""]
    resources: ["persistentvolumes"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "storage-classes" $policy.ignoreSources) }}
  - apiGroups: ["storage.k8s.io"]
    resources: ["storageclasses"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "daemonsets" $policy.ignoreSources) }}
  - apiGroups: ["apps"]
    resources: ["daemonsets"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["localqueues"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["clusterqueues"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["cohorts"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["resourceflavors"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["topologies"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["kueue.x-k8s.io"]
    resources: ["admissionchecks"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["scheduling.volcano.sh"]
    resources: ["queues"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "queues" $policy.ignoreSources) }}
  - apiGroups: ["scheduling.run.ai"]
    resources: ["queues"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "training-runtimes" $policy.ignoreSources) }}
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["trainingruntimes"]
    verbs: ["list"]
  {{- end }}
  {{- if not (has "training-runtimes" $policy.ignoreSources) }}
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["clustertrainingruntimes"]
    verbs: ["list"]
  {{- end }}
{{- end }}
{{- if ($.Values.pending).enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-policy-pending
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy-pending") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpu-policy-pending
subjects:
  - kind: ServiceAccount
    name: gpu-policy-pending
    namespace: {{ $.Release.Namespace | toJson }}
{{- end }}
{{- if ($.Values.pending).enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpu-policy-pending
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy-pending") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["gpu-policy", "gpu-policy-last-good", "gpu-policy-shapes"]
    verbs: ["get"]
{{- end }}
{{- if ($.Values.pending).enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-policy-pending
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy-pending") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gpu-policy-pending
subjects:
  - kind: ServiceAccount
    name: gpu-policy-pending
    namespace: {{ $.Release.Namespace | toJson }}
{{- end }}
{{- if ($.Values.pending).enabled }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: gpu-policy-pending
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy-pending") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  schedule: {{ $.Values.pending.schedule | default "*/10 * * * *" | toJson }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        metadata:
          labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy-pending") ($.Values.commonLabels | default dict) | toJson }}
          {{- with $.Values.commonAnnotations }}
          annotations: {{ . | toJson }}
          {{- end }}
        spec:
          serviceAccountName: gpu-policy-pending
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          {{- with $.Values.imagePullSecrets }}
          imagePullSecrets: {{ . | toJson }}
          {{- end }}
          {{- with $.Values.nodeSelector }}
          nodeSelector: {{ . | toJson }}
          {{- end }}
          {{- with $.Values.tolerations }}
          tolerations: {{ . | toJson }}
          {{- end }}
          containers:
            - name: pending
              image: {{ printf "%s:%s" $.Values.image.repository (include "gpu-policy.text" $.Values.image.tag) | toJson }}
              {{- with $.Values.image.pullPolicy }}
              imagePullPolicy: {{ . | toJson }}
              {{- end }}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: ["ALL"]
              args:
                - pending
                - --all-namespaces
                - --events
                - --exit-zero
                - "--webhook-namespace={{ $.Release.Namespace }}"
              {{- with $.Values.pending.resources }}
              resources: {{ . | toJson }}
              {{- end }}
{{- end }}
