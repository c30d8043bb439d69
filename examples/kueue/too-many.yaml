# Each pod fits a node, but the queue never has so many cards.
apiVersion: batch/v1
kind: Job
metadata:
  name: too-many
  namespace: research
  labels: {kueue.x-k8s.io/queue-name: gpus}
spec:
  suspend: true
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: example.com/train:1.0, resources: {limits: {nvidia.com/gpu: 4}}}
