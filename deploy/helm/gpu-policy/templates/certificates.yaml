{{- /* Written by `make deploy`, from dev/chart/. */}}
{{- if $.Values.certManager.enabled }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: gpu-policy-root
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  selfSigned: {}
{{- end }}
{{- if $.Values.certManager.enabled }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: gpu-policy-ca
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  isCA: true
  commonName: gpu-policy-ca
  secretName: gpu-policy-ca
  duration: 87600h
  issuerRef:
    name: gpu-policy-root
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
{{- end }}
{{- if $.Values.certManager.enabled }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: gpu-policy-ca
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  ca:
    secretName: gpu-policy-ca
{{- end }}
{{- if $.Values.certManager.enabled }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  secretName: gpu-policy-cert-manager
  dnsNames: ["gpu-policy.{{ $.Release.Namespace }}.svc"]
  issuerRef:
    name: gpu-policy-ca
  privateKey:
    algorithm: ECDSA
{{- end }}
