# A node whose GPUs a DRA driver publishes: a T4 and an L4. No driver runs here, so its objects are written out.
apiVersion: v1
kind: Node
metadata:
  name: dra-1
  labels: {kubernetes.io/hostname: dra-1}
spec:
  taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.nvidia.com
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: dra-1
spec:
  driver: gpu.nvidia.com
  nodeName: dra-1
  pool: {name: dra-1, generation: 1, resourceSliceCount: 1}
  devices:
    - name: gpu-0
      attributes: {type: {string: gpu}, productName: {string: Tesla T4}}
      capacity: {memory: {value: 15Gi}}
    - name: gpu-1
      attributes: {type: {string: gpu}, productName: {string: NVIDIA L4}}
      capacity: {memory: {value: 23034Mi}}
