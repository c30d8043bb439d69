# Refused by the policy's rule.
apiVersion: v1
kind: Pod
metadata:
  name: old-card
  annotations:
    gpu-policy/models: t4
spec:
  containers:
    - name: main
      image: example.com/old-card:1
      resources:
        limits: {nvidia.com/gpu: 1}
