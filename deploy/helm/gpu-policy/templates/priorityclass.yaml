{{- /* Written by `make deploy`, from dev/chart/. */}}
{{- if not $.Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gpu-policy
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
value: 1000000000
description: GPU pods wait for gpu-policy.
{{- end }}
