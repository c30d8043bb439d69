{{- /* Written by `make deploy`, from dev/chart/. */}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
data:
  policy.yaml: |
    {{- toYaml $.Values.policy | nindent 4 }}
{{- if $.Release.IsUpgrade }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu-policy-proposed
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  annotations: {{ merge (dict "helm.sh/hook" "pre-upgrade,pre-rollback" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") ($.Values.commonAnnotations | default dict) | toJson }}
data:
  policy.yaml: |
    {{- toYaml $.Values.policy | nindent 4 }}
{{- end }}
