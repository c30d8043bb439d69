{{- /* Written by `make deploy`, from dev/chart/. */}}
---
apiVersion: v1
kind: Service
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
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
