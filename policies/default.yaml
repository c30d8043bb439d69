# The policy that applies when none is given. It has no rules: a GPU pod gets its vendor's toleration and what its own
# annotations ask for, and is refused if it is malformed or can never fit.
apiVersion: gpu-policy/v1
kind: GPUPolicy
mode: enforce
