# A FleetSnapshot with every key. Later releases must go on opening it.
apiVersion: gpu-policy/v1
kind: FleetSnapshot
webhookNamespace: platform
autoscalers: [cluster-autoscaler]
startupTaints: []
draResources: [example.com/gpu]
namespaces:
  train: {team: vision}
nodes:
  - metadata: {name: a, labels: {zone: b}}
    status: {allocatable: {cpu: "4", nvidia.com/gpu: "1"}}
remembered: []
sources:
  failing: [karpenter]
  objects:
    configmaps/cluster-autoscaler-status:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-autoscaler-status, namespace: kube-system}}
    deviceclasses.resource.k8s.io:
      - apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: gpu.example.com}
        spec: {extendedResourceName: example.com/gpu}
