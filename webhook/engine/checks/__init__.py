"""Holds the pure checks, with one topic in each file: on a pod, on a whole workload, and on a Node."""
