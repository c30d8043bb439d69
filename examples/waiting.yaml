# A Job for a whole H100 node. It fits, so it is admitted, but some of those cards are in use.
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
spec:
  template:
    metadata:
      annotations:
        gpu-policy/models: h100
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/pretrain:1
          resources:
            limits:
              nvidia.com/gpu: 8
