# Either flavor can run this.
apiVersion: batch/v1
kind: Job
metadata:
  name: any-card
  namespace: research
  labels: {kueue.x-k8s.io/queue-name: gpus}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: example.com/train:1.0, resources: {limits: {nvidia.com/gpu: 1}}}
