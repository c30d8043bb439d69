# Refused: the size with eight cards is over the NodePool's limit.
apiVersion: v1
kind: Pod
metadata:
  name: over-limit
  annotations:
    gpu-policy/models: l40s
spec:
  containers:
    - name: main
      image: example.com/serve:1
      resources:
        limits: {nvidia.com/gpu: 8}
