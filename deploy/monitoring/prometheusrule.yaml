# Without the Prometheus Operator, what is under `spec` is an ordinary rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gpu-policy
  namespace: gpu-policy
spec:
  groups:
    # Every replica reports the same fleet and policy, so gauges take max or min. Counters add up.
    - name: gpu-policy.alerts
      rules:
        - alert: GPUPolicyDown
          expr: absent(up{job="gpu-policy"} == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No gpu-policy replica answers.
            description: In enforce mode, no GPU pod can be created. Look at the pods in the gpu-policy namespace.
        - alert: GPUPolicyNoneReady
          expr: max(gpu_policy_ready) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: gpu-policy replicas are running, but none is ready.
            description: In enforce mode, no GPU pod can be created. /readyz on port 8080 says what they wait for.
        - alert: GPUPolicyOneReplica
          expr: sum(up{job="gpu-policy"}) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Only one gpu-policy replica answers.
            description: If it stops too, GPU pods cannot be checked. Find out why the other is not running.
        - alert: GPUPolicyReviewErrors
          expr: sum by (webhook) (increase(gpu_policy_reviews_total{result="error"}[10m])) > 0
          labels: {severity: warning}
          annotations:
            summary: gpu-policy failed on a {{ $labels.webhook }} review.
            description: It answered 500, so failurePolicy decided. This is a bug, and the log has a `fault` line.
        - alert: GPUPolicyWorkerDied
          expr: sum(increase(gpu_policy_worker_deaths_total[10m])) > 0
          labels: {severity: warning}
          annotations:
            summary: The process that serves gpu-policy's reviews has died.
            description: Another took its place, but calls failed meanwhile. The log has a `worker-died` line, after the cause.
        - alert: GPUPolicySlowReviews
          expr: |
            histogram_quantile(0.99, sum by (le, webhook) (rate(gpu_policy_review_duration_seconds_bucket[10m]))) > 0.25
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: One {{ $labels.webhook }} review in a hundred takes over 250 ms.
            description: Look for CPU throttling, and add replicas.
        - alert: GPUPolicyBrokenPolicy
          expr: min(gpu_policy_policy_valid) == 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: The newest GPU policy does not load.
            description: It is broken or gone, and the last good one is in force. The log gives the cause.
        - alert: GPUPolicyLastGoodNotSaved
          expr: max(gpu_policy_last_good_policy_saved) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: gpu-policy has no current copy of its policy.
            description: If the policy breaks, a new replica fails or starts from an old one. Check its RBAC.
        - alert: GPUPolicyReplicasDisagree
          expr: count(count by (revision) (gpu_policy_policy_info)) > 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: gpu-policy replicas hold {{ $value }} different policies.
            description: A verdict depends on which replica answers. Restart the one with the old revision.
        - alert: GPUPolicyFleetStale
          expr: max(gpu_policy_fleet_age_seconds) >= 300
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: gpu-policy has not heard of the nodes for {{ $value | humanizeDuration }}.
            description: It admits pods that may never fit. Check its RBAC and its route to the API server.
        - alert: GPUPolicySourceNotRead
          expr: max by (source) (gpu_policy_source_state{state=~"failing|forbidden"}) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: gpu-policy cannot read the source {{ $labels.source }}.
            description: It admits the pods that this source would decide. The log gives the cause.
        - alert: GPUPolicyCertificateExpiring
          expr: min(gpu_policy_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: The gpu-policy certificate has less than 14 days left.
            description: Renewal is overdue, and calls will fail once it expires. Read the log, or cert-manager's.
        - alert: GPUPolicyRegistrationOutOfStep
          expr: min(gpu_policy_registration_in_step) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The webhook configurations do not match the GPU policy.
            description: Some pods may not be sent for review. Apply the output of `gpu-policy manifests` again.
        - alert: GPUPolicyShapesNotSaved
          expr: sum(increase(gpu_policy_shapes_write_failures_total[1h])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: gpu-policy failed to save the node shapes that it has seen.
            description: After a restart it may refuse pods for nodes that are away. Check its RBAC for ConfigMaps.
        - alert: GPUPolicyUnlabelledNode
          expr: max by (node) (gpu_policy_node_gpus{model="unlabelled"})
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: GPU node {{ $labels.node }} has no model label.
            description: forbiddenModels cannot keep pods off it. Label it, or add its label's key to modelLabels.
        - alert: GPUPolicyPlacementUndone
          # increase() misses the count that a series is born with, so a new series is taken whole.
          expr: |
            sum(
              (gpu_policy_findings_total{code="placement-undone", severity="error"}
                unless gpu_policy_findings_total{code="placement-undone"} offset 15m)
              or increase(gpu_policy_findings_total{code="placement-undone", severity="error"}[15m])
            ) > 0
          labels: {severity: warning}
          annotations:
            summary: GPU pods are refused because they reach validation without their placement.
            description: The mutating webhook was skipped, or another webhook undid its work. The log names the pods.

    # For the dashboard: dcgm-exporter's series under one set of labels, whatever its version and scrape settings.
    # A device is a card or a MIG slice. UUID is the card's, and GPU_I_ID tells its slices apart.
    - name: gpu-policy.dcgm
      rules:
        - record: gpu_policy:dcgm_device:info
          # topk, here and below, keeps joins one-to-one while an old and a new series overlap.
          expr: |
            topk by (UUID, GPU_I_ID) (1, group by (node, gpu, UUID, GPU_I_ID, GPU_I_PROFILE, modelName) (
              label_replace(
                label_replace(DCGM_FI_DEV_FB_USED, "node", "$1", "Hostname", "(.+)"),
                "node", "$1", "hostname", "(.+)")
            ))
        - record: gpu_policy:device:info
          # The model is the policy's name for it or, on a node that gpu-policy does not report, the driver's.
          expr: |
            group without (modelName) (
              gpu_policy:dcgm_device:info
                * on (node) group_left (model) topk by (node) (1, group by (node, model) (gpu_policy_node_gpus))
              or on (UUID, GPU_I_ID) label_replace(gpu_policy:dcgm_device:info, "model", "$1", "modelName", "(.+)")
            )
        - record: gpu_policy:device_pod:info
          # Prometheus puts the exporter's own name in `pod`, and moves the holder's, if any, to `exported_pod`.
          # With honorLabels, the holder's stays in `pod`, and only free devices get the exporter's.
          expr: |
            group by (UUID, GPU_I_ID, namespace, pod) (
              label_replace(
                label_replace(DCGM_FI_DEV_FB_USED, "pod", "$1", "exported_pod", "(.+)"),
                "namespace", "$1", "exported_namespace", "(.+)")
              unless DCGM_FI_DEV_FB_USED{exported_pod="", pod=~"|.*dcgm-exporter.*"}
            ) * on (UUID, GPU_I_ID) group_left (node, gpu, GPU_I_PROFILE, model) gpu_policy:device:info
        - record: gpu_policy:device_utilisation:ratio
          # MIG slices have no GPU_UTIL.
          expr: |
            gpu_policy:device:info * on (UUID, GPU_I_ID) group_left () (
              max by (UUID, GPU_I_ID) (DCGM_FI_DEV_GPU_UTIL) / 100
              or max by (UUID, GPU_I_ID) (DCGM_FI_PROF_GR_ENGINE_ACTIVE)
            )
        - record: gpu_policy:device_memory_used:bytes
          expr: |
            gpu_policy:device:info * on (UUID, GPU_I_ID) group_left ()
              max by (UUID, GPU_I_ID) (DCGM_FI_DEV_FB_USED) * 1024 * 1024
