# Kueue does not read the annotation, and may pick the L4 flavor.
apiVersion: batch/v1
kind: Job
metadata:
  name: large-card
  namespace: research
  labels: {kueue.x-k8s.io/queue-name: gpus}
spec:
  suspend: true
  template:
    metadata:
      annotations: {gpu-policy/min-gpu-memory: 40GB}
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: example.com/train:1.0, resources: {limits: {nvidia.com/gpu: 1}}}
