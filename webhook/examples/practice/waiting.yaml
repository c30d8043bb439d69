# Two Jobs that Kubernetes accepts, and that can never run.
apiVersion: batch/v1
kind: Job
metadata: {name: too-big, namespace: research}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {example.com/pool: large}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: main
          image: example.com/train:1.0
          resources:
            requests: {cpu: 64, memory: 256Gi}
            limits: {nvidia.com/gpu: 16}
---
apiVersion: batch/v1
kind: Job
metadata: {name: homework, namespace: class-101}
spec:
  template:
    spec:
      restartPolicy: Never
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: main
          image: example.com/train:1.0
          resources:
            requests: {cpu: 8, memory: 32Gi}
            limits: {nvidia.com/gpu: 2}
