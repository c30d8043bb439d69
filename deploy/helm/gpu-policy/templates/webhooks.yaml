{{- /* Written by `make deploy`, from dev/chart/. */}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-gpu-policy
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- if not $.Values.certManager.enabled }}
  annotations: {{ merge (dict "gpu-policy/registration" (include "gpu-policy.digest" $) "gpu-policy/knows-warnings" "true") ($.Values.commonAnnotations | default dict) | toJson }}
  {{- else }}
  annotations: {{ merge (dict "gpu-policy/registration" (include "gpu-policy.digest" $) "gpu-policy/knows-warnings" "true" "cert-manager.io/inject-ca-from" (printf "%s/gpu-policy" $.Release.Namespace)) ($.Values.commonAnnotations | default dict) | toJson }}
  {{- end }}
webhooks: {{- include "gpu-policy.MutatingWebhookConfiguration" . | trim | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gpu-policy
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- if not $.Values.certManager.enabled }}
  annotations: {{ merge (dict "gpu-policy/registration" (include "gpu-policy.digest" $) "gpu-policy/knows-warnings" "true") ($.Values.commonAnnotations | default dict) | toJson }}
  {{- else }}
  annotations: {{ merge (dict "gpu-policy/registration" (include "gpu-policy.digest" $) "gpu-policy/knows-warnings" "true" "cert-manager.io/inject-ca-from" (printf "%s/gpu-policy" $.Release.Namespace)) ($.Values.commonAnnotations | default dict) | toJson }}
  {{- end }}
webhooks: {{- include "gpu-policy.ValidatingWebhookConfiguration" . | trim | nindent 2 }}
