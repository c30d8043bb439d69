# Two services that run in the practice cluster.
apiVersion: apps/v1
kind: Deployment
metadata: {name: speech, namespace: serving}
spec:
  replicas: 2
  selector: {matchLabels: {app: speech}}
  template:
    metadata: {labels: {app: speech}}
    spec:
      nodeSelector: {nvidia.com/gpu.product: Tesla-T4}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: main
          image: example.com/serve:1.0
          resources:
            requests: {cpu: 4, memory: 16Gi}
            limits: {nvidia.com/gpu: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat, namespace: serving}
spec:
  replicas: 2
  selector: {matchLabels: {app: chat}}
  template:
    metadata: {labels: {app: chat}}
    spec:
      nodeSelector: {example.com/pool: small}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: main
          image: example.com/serve:1.0
          resources:
            requests: {cpu: 4, memory: 16Gi}
            limits: {nvidia.com/gpu: 1}
