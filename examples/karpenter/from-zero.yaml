# Admitted in silence: no node has an L40S, but the NodePool can launch one.
apiVersion: v1
kind: Pod
metadata:
  name: from-zero
  annotations:
    gpu-policy/models: l40s
spec:
  containers:
    - name: main
      image: example.com/serve:1
      resources:
        limits: {nvidia.com/gpu: 4}
