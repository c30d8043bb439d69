# A GPU limit is all that a pod needs. The policy keeps it off the T4.
apiVersion: v1
kind: Pod
metadata:
  name: notebook
spec:
  containers:
    - name: main
      image: example.com/notebook:1
      resources:
        limits: {nvidia.com/gpu: 1}
