# Written by `make deploy`, from dev/chart/. Keep your own values in a file of your own.

# The policy, as in docs/reference/policy.md.
policy:
  apiVersion: gpu-policy/v1
  kind: GPUPolicy
  mode: enforce

# No image is published: build the Dockerfile, push it, and name it here.
image:
  repository: gpu-policy
  tag: 0.1.0
  pullPolicy: ""

# Such as [{name: registry}].
imagePullSecrets: []

# While none is ready, an enforcing policy refuses every GPU pod.
replicas: 2

# A CPU limit would show as time-outs at the API server.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi

# Where the replicas run, as in a pod's spec.
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints:
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: DoNotSchedule
  nodeTaintsPolicy: Honor
  labelSelector:
    matchLabels:
      app.kubernetes.io/name: gpu-policy
  matchLabelKeys:
  - pod-template-hash

# A class of your own. The chart then makes none.
priorityClassName: ""

# For every object, and the pods.
commonLabels: {}
commonAnnotations: {}

# For the pods alone.
podLabels: {}
podAnnotations: {}

# Let cert-manager issue the certificates, in place of the replicas.
certManager:
  enabled: false

# A ServiceMonitor, a PrometheusRule and Grafana's dashboard, with the labels that Prometheus selects by.
monitoring:
  enabled: false
  labels: {}

# A CronJob that writes an Event on each stuck GPU workload. Its ServiceAccount may list every pod.
pending:
  enabled: false
  schedule: '*/10 * * * *'
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 1Gi
