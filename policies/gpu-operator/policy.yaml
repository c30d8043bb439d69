# The NVIDIA GPU Operator. Its labels, MIG slices and time-slicing are built in, and its namespace is exempt.
apiVersion: gpu-policy/v1
kind: GPUPolicy

checks:
  visible-devices: deny  # NVIDIA_VISIBLE_DEVICES=all can take cards that the scheduler has given to others

rules:
  - name: students
    match: {namespaces: ["class-*"]}
    maxGpuMemory: 10GB  # a MIG slice, but no whole card
    maxGpusPerPod: 1

  - name: training
    match: {namespaces: ["train-*"]}
    allowedModels: [h100]
