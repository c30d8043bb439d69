# Refused when it is applied: the 80 GB nodes have four cards each.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: llama
spec:
  selector:
    matchLabels: {app: llama}
  template:
    metadata:
      labels: {app: llama}
      annotations:
        gpu-policy/models: a100-80gb
    spec:
      containers:
        - name: main
          image: example.com/llama:1
          resources:
            limits: {nvidia.com/gpu: 8}
