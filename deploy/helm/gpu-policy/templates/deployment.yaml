{{- /* Written by `make deploy`, from dev/chart/. */}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  replicas: {{ $.Values.replicas | toJson }}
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
      labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.podLabels | default dict) ($.Values.commonLabels | default dict) | toJson }}
      {{- with merge (dict) ($.Values.podAnnotations | default dict) ($.Values.commonAnnotations | default dict) }}
      annotations: {{ . | toJson }}
      {{- end }}
    spec:
      serviceAccountName: gpu-policy
      priorityClassName: {{ $.Values.priorityClassName | default "gpu-policy" | toJson }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      {{- with $.Values.nodeSelector }}
      nodeSelector: {{ . | toJson }}
      {{- end }}
      {{- with $.Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ . | toJson }}
      {{- end }}
      containers:
        - name: webhook
          image: {{ printf "%s:%s" $.Values.image.repository (include "gpu-policy.text" $.Values.image.tag) | toJson }}
          args:
            - serve
            - --bind=:8443
            - --metrics-bind=:8080
            - --webhook-namespace={{ $.Release.Namespace }}
            - --policy-from-cluster
            {{- if $.Values.certManager.enabled }}
            - --cert-dir=/certs
            {{- end }}
            {{- if not $.Values.certManager.enabled }}
            - --certs-from-cluster
            {{- end }}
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
          {{- with $.Values.resources }}
          resources: {{ . | toJson }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if $.Values.certManager.enabled }}
            - name: certs
              mountPath: /certs
              readOnly: true
            {{- end }}
          {{- with $.Values.image.pullPolicy }}
          imagePullPolicy: {{ . | toJson }}
          {{- end }}
      volumes:
        - name: tmp
          emptyDir:
            medium: Memory
            sizeLimit: 16Mi
        {{- if $.Values.certManager.enabled }}
        - name: certs
          secret:
            secretName: gpu-policy-cert-manager
            defaultMode: 288
        {{- end }}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{ . | toJson }}
      {{- end }}
      {{- with $.Values.tolerations }}
      tolerations: {{ . | toJson }}
      {{- end }}
      {{- with $.Values.affinity }}
      affinity: {{ . | toJson }}
      {{- end }}
