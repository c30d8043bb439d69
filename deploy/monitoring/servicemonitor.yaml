apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: gpu-policy
  namespace: gpu-policy
spec:
  jobLabel: app.kubernetes.io/name  # the alerts count the targets of job="gpu-policy"
  selector:
    matchLabels: {app.kubernetes.io/name: gpu-policy}
  endpoints:
    - {port: metrics, path: /metrics, interval: 30s}
