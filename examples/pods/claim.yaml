# A DRA claim for any GPU. Node dra-1 has a T4 and an L4, and the policy forbids the T4.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: one-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly: {deviceClassName: gpu.nvidia.com}
---
apiVersion: v1
kind: Pod
metadata:
  name: embed
spec:
  resourceClaims:
    - {name: gpu, resourceClaimTemplateName: one-gpu}
  containers:
    - name: main
      image: example.com/embed:1
      resources:
        claims: [{name: gpu}]
