# Pods on the nodes of fleet.yaml, in the form that `kubectl get pods --all-namespaces -o yaml` prints.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: ocr-6b7f-k2x9p
      namespace: serve
      labels: {pod-template-hash: 6b7f}
      annotations: {gpu-policy/models: t4}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ocr-6b7f, controller: true}]
    spec:
      nodeName: t4-1
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/ocr:1
          resources:
            limits: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: chat-5d8c-m4q7z
      namespace: serve
      labels: {pod-template-hash: 5d8c}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: chat-5d8c, controller: true}]
    spec:
      nodeName: l4-1
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/chat:1
          resources:
            limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: chat-5d8c-w8n2t
      namespace: serve
      labels: {pod-template-hash: 5d8c}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: chat-5d8c, controller: true}]
    spec:
      nodeName: a100-40-1
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/chat:1
          resources:
            limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: pretrain-h5v6c
      namespace: train
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: pretrain, controller: true}]
    spec:
      nodeName: h100-1
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/pretrain:1
          resources:
            limits: {cpu: 160, memory: 1600Gi, nvidia.com/gpu: 8}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: sweep-r9j4d
      namespace: train
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: sweep, controller: true}]
    spec:
      nodeName: a100-40-1
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/sweep:1
          resources:
            limits: {cpu: 40, memory: 400Gi, nvidia.com/gpu: 5}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: eval-b7t3s
      namespace: train
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: eval, controller: true}]
    spec:
      nodeName: a100-80-1
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/eval:1
          resources:
            limits: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 4}
    status: {phase: Succeeded}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: distill-x2c8w
      namespace: train
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: distill, controller: true}]
    spec:
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/distill:1
          resources:
            limits: {nvidia.com/gpu: 2}
    status:
      phase: Pending
      conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: embed-7f4b-q6n3d
      namespace: serve
      labels: {pod-template-hash: 7f4b}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: embed-7f4b, controller: true}]
    spec:
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: example.com/embed:1
          resources:
            limits: {nvidia.com/gpu: 4}
    status:
      phase: Pending
      conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]
