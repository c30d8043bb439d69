# One annotation chooses the card.
apiVersion: v1
kind: Pod
metadata:
  name: finetune
  annotations:
    gpu-policy/models: h100
spec:
  containers:
    - name: main
      image: example.com/finetune:1
      resources:
        limits: {nvidia.com/gpu: 2}
