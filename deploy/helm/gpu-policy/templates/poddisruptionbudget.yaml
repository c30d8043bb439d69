{{- /* Written by `make deploy`, from dev/chart/. */}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-policy
