# Refused: Kubernetes alone would leave this Pending for ever.
apiVersion: v1
kind: Pod
metadata:
  name: typo
spec:
  containers:
    - name: main
      image: example.com/typo:1
      resources:
        limits: {nvidia.com/gpus: 1}
