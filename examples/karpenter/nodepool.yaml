# A Karpenter NodePool with no node up. The policy does not mention it.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: inference
spec:
  limits: {nvidia.com/gpu: 4}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g6e]}
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
