# Three small pods, which the scheduler spreads over the three large nodes.
apiVersion: batch/v1
kind: Job
metadata: {name: sweep, namespace: research}
spec:
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {example.com/pool: large}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: main
          image: example.com/train:1.0
          resources:
            requests: {cpu: 8, memory: 32Gi}
            limits: {nvidia.com/gpu: 2}
