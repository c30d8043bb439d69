apiVersion: gpu-policy/v1
kind: GPUPolicy
mode: enforce
rules:
  - name: pack-jobs
    match: {podSelector: {matchExpressions: [{key: job-name, operator: Exists}]}}
    pack: true
