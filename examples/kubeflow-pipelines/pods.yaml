apiVersion: v1
kind: Pod
metadata:
  name: prepare
  labels:
    pipelines.kubeflow.org/v2_component: 'true'
spec:
  containers:
  - name: main
    image: example.com/prepare:1.0
    resources: {}
---
apiVersion: v1
kind: Pod
metadata:
  name: train
  annotations:
    gpu-policy/models: a100-80gb
  labels:
    pipelines.kubeflow.org/v2_component: 'true'
spec:
  containers:
  - name: main
    image: example.com/train:1.0
    resources:
      limits:
        nvidia.com/gpu: '8'
