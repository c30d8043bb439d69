# GKE with Airflow. A KubernetesPodOperator task needs only a GPU limit, and gpu-policy/models to choose its card.
apiVersion: gpu-policy/v1
kind: GPUPolicy

# The pools scale to zero. All of them are listed, so a task that fits none is refused at once and does not wait for
# Airflow's startup timeout. With node auto-provisioning, set poolsComplete to false.
autoscaler: present
poolsComplete: true
pools:
  - name: t4-pool
    labels: {cloud.google.com/gke-accelerator: nvidia-tesla-t4}
    taints: &gpu [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    allocatable: {nvidia.com/gpu: 1, cpu: 8, memory: 30Gi}
  - name: l4-pool
    labels: {cloud.google.com/gke-accelerator: nvidia-l4}
    taints: *gpu
    allocatable: {nvidia.com/gpu: 2, cpu: 24, memory: 96Gi}
  - name: a100-pool
    labels: {cloud.google.com/gke-accelerator: nvidia-tesla-a100}
    taints: *gpu
    allocatable: {nvidia.com/gpu: 8, cpu: 96, memory: 680Gi}

rules:
  - name: airflow-tasks
    match:
      podSelector: {matchLabels: {kubernetes_pod_operator: "True"}}  # the operator puts this label on its pods
    defaultModels: [t4]
    maxGpusPerPod: 4
