"""What Karpenter's NodePools can launch. The rules were read in Karpenter's source; docs/autoscalers.md lists them."""
