"""Pure checks, one in each file: on a pod, on a whole workload, and on a Node."""
