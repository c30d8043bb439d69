# One pod that needs a whole node.
apiVersion: batch/v1
kind: Job
metadata: {name: pretrain, namespace: research}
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
            requests: {cpu: 32, memory: 128Gi}
            limits: {nvidia.com/gpu: 8}
