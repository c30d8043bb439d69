"""Works out what Karpenter's NodePools can launch.

The rules were read in Karpenter's source, and docs/reference/autoscalers.md lists them.
"""
