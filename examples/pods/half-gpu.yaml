# Refused: GPUs come in whole numbers.
apiVersion: v1
kind: Pod
metadata:
  name: half
spec:
  containers:
    - name: main
      image: example.com/half:1
      resources:
        limits: {nvidia.com/gpu: 0.5}
