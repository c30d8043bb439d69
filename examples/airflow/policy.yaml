apiVersion: gpu-policy/v1
kind: GPUPolicy
rules:
  - name: model-training
    match:
      # Airflow labels each pod with its dag_id and task_id.
      podSelector: {matchLabels: {dag_id: train_model}}
    allowedModels: [a100, h100]
    maxGpusPerPod: 4
