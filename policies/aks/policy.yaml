# AKS. Its own accelerator label names only the vendor, so give each pool a label for the model:
#   az aks nodepool add ... --node-taints sku=gpu:NoSchedule --labels example.com/gpu=a100-80gb
apiVersion: gpu-policy/v1
kind: GPUPolicy
modelLabels: [example.com/gpu]

tolerations:
  - {key: sku, operator: Equal, value: gpu, effect: NoSchedule}

rules:
  - name: batch-may-use-spot
    match: {namespaces: [batch]}
    set:
      tolerations:
        - {key: kubernetes.azure.com/scalesetpriority, operator: Equal, value: spot, effect: NoSchedule}
