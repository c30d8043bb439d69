{{- /* Written by `make deploy`, from dev/chart/. */}}
{{- if $.Values.monitoring.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.monitoring.labels | default dict) ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-policy
  endpoints:
    - port: metrics
      path: /metrics
      interval: 30s
{{- end }}
{{- if $.Values.monitoring.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gpu-policy
  namespace: {{ $.Release.Namespace | toJson }}
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy") ($.Values.monitoring.labels | default dict) ($.Values.commonLabels | default dict) | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
spec:
  groups:
    - name: gpu-policy.alerts
      rules:
        - alert: GPUPolicyDown
          expr: absent(up{job="gpu-policy"} == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No gpu-policy replica answers.
            description: In enforce mode, no GPU pod can be created. Look at the pods in the gpu-policy namespace.
        - alert: GPUPolicyNoneReady
          expr: max(gpu_policy_ready) == 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: gpu-policy replicas are running, but none is ready.
            description: In enforce mode, no GPU pod can be created. /readyz on port 8080 says what they wait for.
        - alert: GPUPolicyOneReplica
          expr: sum(up{job="gpu-policy"}) == 1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Only one gpu-policy replica answers.
            description: If it stops too, GPU pods cannot be checked. Find out why the other is not running.
        - alert: GPUPolicyReviewErrors
          expr: sum by (webhook) (increase(gpu_policy_reviews_total{result="error"}[10m])) > 0
          labels:
            severity: warning
          annotations:
            summary: gpu-policy failed on a {{ "{{" }} $labels.webhook }} review.
            description: It answered 500, so failurePolicy decided. This is a bug, and the log has a `fault` line.
        - alert: GPUPolicyWorkerDied
          expr: sum(increase(gpu_policy_worker_deaths_total[10m])) > 0
          labels:
            severity: warning
          annotations:
            summary: The process that serves gpu-policy's reviews has died.
            description: Another took its place, but calls failed meanwhile. The log has a `worker-died` line, after the cause.
        - alert: GPUPolicySlowReviews
          expr: |
            histogram_quantile(0.99, sum by (le, webhook) (rate(gpu_policy_review_duration_seconds_bucket[10m]))) > 0.25
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: One {{ "{{" }} $labels.webhook }} review in a hundred takes over 250 ms.
            description: Look for CPU throttling, and add replicas.
        - alert: GPUPolicyBrokenPolicy
          expr: min(gpu_policy_policy_valid) == 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: The newest GPU policy does not load.
            description: It is broken or gone, and the last good one is in force. The log gives the cause.
        - alert: GPUPolicyLastGoodNotSaved
          expr: max(gpu_policy_last_good_policy_saved) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: gpu-policy has no current copy of its policy.
            description: If the policy breaks, a new replica fails or starts from an old one. Check its RBAC.
        - alert: GPUPolicyReplicasDisagree
          expr: count(count by (revision) (gpu_policy_policy_info)) > 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: gpu-policy replicas hold {{ "{{" }} $value }} different policies.
            description: A verdict depends on which replica answers. Restart the one with the old revision.
        - alert: GPUPolicyFleetStale
          expr: max(gpu_policy_fleet_age_seconds) >= 300
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: gpu-policy has not heard of the nodes for {{ "{{" }} $value | humanizeDuration }}.
            description: It admits pods that may never fit. Check its RBAC and its route to the API server.
        - alert: GPUPolicySourceNotRead
          expr: max by (source) (gpu_policy_source_state{state=~"failing|forbidden"}) == 1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: gpu-policy cannot read the source {{ "{{" }} $labels.source }}.
            description: It admits the pods that this source would decide. The log gives the cause.
        - alert: GPUPolicyCertificateExpiring
          expr: min(gpu_policy_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
          for: 15m
          labels:
            severity: critical
          annotations:
            summary: The gpu-policy certificate has less than 14 days left.
            description: Renewal is overdue, and calls will fail once it expires. Read the log, or cert-manager's.
        - alert: GPUPolicyRegistrationOutOfStep
          expr: min(gpu_policy_registration_in_step) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The webhook configurations do not match the GPU policy.
            description: Some pods may not be sent for review. Apply the output of `gpu-policy manifests` again.
        - alert: GPUPolicyShapesNotSaved
          expr: sum(increase(gpu_policy_shapes_write_failures_total[1h])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: gpu-policy failed to save the node shapes that it has seen.
            description: After a restart it may refuse pods for nodes that are away. Check its RBAC for ConfigMaps.
        - alert: GPUPolicyUnlabelledNode
          expr: max by (node) (gpu_policy_node_gpus{model="unlabelled"})
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: GPU node {{ "{{" }} $labels.node }} has no model label.
            description: forbiddenModels cannot keep pods off it. Label it, or add its label's key to modelLabels.
        - alert: GPUPolicyPlacementUndone
          expr: |
            sum(
              (gpu_policy_findings_total{code="placement-undone", severity="error"}
                unless gpu_policy_findings_total{code="placement-undone"} offset 15m)
              or increase(gpu_policy_findings_total{code="placement-undone", severity="error"}[15m])
            ) > 0
          labels:
            severity: warning
          annotations:
            summary: GPU pods are refused because they reach validation without their placement.
            description: The mutating webhook was skipped, or another webhook undid its work. The log names the pods.
    - name: gpu-policy.dcgm
      rules:
        - record: gpu_policy:dcgm_device:info
          expr: |
            topk by (UUID, GPU_I_ID) (1, group by (node, gpu, UUID, GPU_I_ID, GPU_I_PROFILE, modelName) (
              label_replace(
                label_replace(DCGM_FI_DEV_FB_USED, "node", "$1", "Hostname", "(.+)"),
                "node", "$1", "hostname", "(.+)")
            ))
        - record: gpu_policy:device:info
          expr: |
            group without (modelName) (
              gpu_policy:dcgm_device:info
                * on (node) group_left (model) topk by (node) (1, group by (node, model) (gpu_policy_node_gpus))
              or on (UUID, GPU_I_ID) label_replace(gpu_policy:dcgm_device:info, "model", "$1", "modelName", "(.+)")
            )
        - record: gpu_policy:device_pod:info
          expr: |
            group by (UUID, GPU_I_ID, namespace, pod) (
              label_replace(
                label_replace(DCGM_FI_DEV_FB_USED, "pod", "$1", "exported_pod", "(.+)"),
                "namespace", "$1", "exported_namespace", "(.+)")
              unless DCGM_FI_DEV_FB_USED{exported_pod="", pod=~"|.*dcgm-exporter.*"}
            ) * on (UUID, GPU_I_ID) group_left (node, gpu, GPU_I_PROFILE, model) gpu_policy:device:info
        - record: gpu_policy:device_utilisation:ratio
          expr: |
            gpu_policy:device:info * on (UUID, GPU_I_ID) group_left () (
              max by (UUID, GPU_I_ID) (DCGM_FI_DEV_GPU_UTIL) / 100
              or max by (UUID, GPU_I_ID) (DCGM_FI_PROF_GR_ENGINE_ACTIVE)
            )
        - record: gpu_policy:device_memory_used:bytes
          expr: |
            gpu_policy:device:info * on (UUID, GPU_I_ID) group_left ()
              max by (UUID, GPU_I_ID) (DCGM_FI_DEV_FB_USED) * 1024 * 1024
{{- end }}
{{- if $.Values.monitoring.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu-policy-dashboard
  labels: {{ merge (dict "app.kubernetes.io/name" "gpu-policy" "grafana_dashboard" "1") ($.Values.monitoring.labels | default dict) ($.Values.commonLabels | default dict) | toJson }}
  namespace: {{ $.Release.Namespace | toJson }}
  {{- with merge (dict) ($.Values.commonAnnotations | default dict) }}
  annotations: {{ . | toJson }}
  {{- end }}
data:
  gpu-policy.json: |
    {
      "uid": "gpu-policy", "title": "GPU fleet and policy", "tags": ["gpu", "gpu-policy"], "schemaVersion": 39,
      "description": "Needs the recording rules of gpu-policy's PrometheusRule.",
      "time": {"from": "now-6h", "to": "now"}, "refresh": "1m", "graphTooltip": 1,
      "templating": {"list": [
        {
          "name": "datasource", "type": "datasource", "query": "prometheus"
        },
        {
          "name": "model", "type": "query", "refresh": 2, "sort": 1, "multi": true, "includeAll": true, "allValue": ".*",
          "current": {"text": "All", "value": "$__all"},
          "datasource": {"type": "prometheus", "uid": "${datasource}"}, "query": "label_values(gpu_policy_gpus, model)"
        },
        {
          "name": "namespace", "type": "query", "refresh": 2, "sort": 1, "multi": true, "includeAll": true, "allValue": ".*",
          "current": {"text": "All", "value": "$__all"},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "query": "label_values(gpu_policy:device_pod:info, namespace)"
        },
        {
          "name": "node", "type": "query", "refresh": 2, "sort": 1, "multi": true, "includeAll": true, "allValue": ".*",
          "current": {"text": "All", "value": "$__all"},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "query": "label_values(gpu_policy:device:info, node)"
        },
        {
          "name": "idle", "label": "idle for", "type": "custom", "query": "15m,1h,6h,24h",
          "current": {"text": "1h", "value": "1h"}
        }
      ]},
      "panels": [
        {
          "id": 1, "title": "GPUs in all", "type": "stat", "gridPos": {"x": 0, "y": 0, "w": 5, "h": 4},
          "description": "Physical cards on the nodes.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}},
          "targets": [
            {"refId": "A", "legendFormat": "cards", "instant": true,
             "expr": "sum(max by (model) (gpu_policy_gpus{model=~\"$model\"}))"}
          ]
        },
        {
          "id": 2, "title": "GPUs in use", "type": "stat", "gridPos": {"x": 5, "y": 0, "w": 5, "h": 4},
          "description": "Cards of which a pod holds all or a part.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}},
          "targets": [
            {"refId": "A", "legendFormat": "cards", "instant": true,
             "expr": "count(group by (model, UUID) (gpu_policy:device_pod:info{model=~\"$model\"})) or 0 * count(gpu_policy:device:info)"}
          ]
        },
        {
          "id": 3, "title": "Allocated but idle", "type": "stat", "gridPos": {"x": 10, "y": 0, "w": 5, "h": 4},
          "description": "Cards and MIG slices that one pod has held for all of the idle window, and that never reached 5% in it.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}},
          "targets": [
            {"refId": "A", "legendFormat": "devices", "instant": true,
             "expr": "count(group by (UUID, GPU_I_ID) ((gpu_policy:device_pod:info{model=~\"$model\", namespace=~\"$namespace\"} and gpu_policy:device_pod:info offset $idle unless on (UUID, GPU_I_ID) max_over_time(gpu_policy:device_utilisation:ratio[$idle]) >= 0.05) and on (UUID, GPU_I_ID) gpu_policy:device_utilisation:ratio)) or 0 * count(gpu_policy:device:info)"}
          ]
        },
        {
          "id": 4, "title": "Refusals", "type": "stat", "gridPos": {"x": 15, "y": 0, "w": 4, "h": 4},
          "description": "Reviews denied in the time range. A controller that retries is counted each time.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}},
          "targets": [
            {"refId": "A", "legendFormat": "refusals", "instant": true,
             "expr": "round(sum(increase(gpu_policy_reviews_total{result=\"denied\"}[$__range])))"}
          ]
        },
        {
          "id": 5, "title": "Policy in force", "type": "stat", "gridPos": {"x": 19, "y": 0, "w": 5, "h": 4},
          "description": "Mode and revision, with the number of replicas that hold it.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}},
          "options": {"textMode": "value_and_name"},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}mode}} {{ "{{" }}revision}}", "instant": true,
             "expr": "count by (mode, revision) (gpu_policy_policy_info)"}
          ]
        },
        {
          "id": 6, "title": "GPUs by model", "type": "table", "gridPos": {"x": 0, "y": 4, "w": 8, "h": 8},
          "description": "Physical cards. Use is known only where dcgm-exporter runs.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "options": {"sortBy": [{"displayName": "in all", "desc": true}]},
          "transformations": [
            {"id": "merge", "options": {}},
            {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value #A": "in all", "Value #B": "in use"}}}
          ],
          "targets": [
            {"refId": "A", "instant": true, "format": "table",
             "expr": "max by (model) (gpu_policy_gpus{model=~\"$model\"})"},
            {"refId": "B", "instant": true, "format": "table",
             "expr": "count by (model) (group by (model, UUID) (gpu_policy:device_pod:info{model=~\"$model\"})) or 0 * group by (model) (gpu_policy:device:info{model=~\"$model\"})"}
          ]
        },
        {
          "id": 7, "title": "Share in use by model", "type": "timeseries", "gridPos": {"x": 8, "y": 4, "w": 8, "h": 8},
          "description": "Cards held, out of the cards of that model.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "percentunit", "min": 0, "max": 1}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}model}}",
             "expr": "(count by (model) (group by (model, UUID) (gpu_policy:device_pod:info{model=~\"$model\"})) or 0 * group by (model) (gpu_policy:device:info)) / max by (model) (gpu_policy_gpus{model=~\"$model\"})"}
          ]
        },
        {
          "id": 8, "title": "Allocatable by resource", "type": "bargauge", "gridPos": {"x": 16, "y": 4, "w": 8, "h": 8},
          "description": "What pods can ask for: cards, slices or time-sliced replicas.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}},
          "options": {"orientation": "horizontal", "displayMode": "basic", "reduceOptions": {"calcs": ["lastNotNull"]}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}model}} {{ "{{" }}resource}}", "instant": true,
             "expr": "max by (model, resource) (gpu_policy_gpus_allocatable{model=~\"$model\"})"}
          ]
        },
        {
          "id": 9, "title": "Use by namespace", "type": "timeseries", "gridPos": {"x": 0, "y": 12, "w": 12, "h": 8},
          "description": "Cards and MIG slices held. One that several namespaces share counts for each.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "custom": {"fillOpacity": 30, "stacking": {"mode": "normal"}}}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}namespace}}",
             "expr": "count by (namespace) (group by (namespace, UUID, GPU_I_ID) (gpu_policy:device_pod:info{model=~\"$model\", namespace=~\"$namespace\"}))"}
          ]
        },
        {
          "id": 10, "title": "Use by pod", "type": "table", "gridPos": {"x": 12, "y": 12, "w": 12, "h": 8},
          "description": "On a shared card, utilisation and memory are the whole card's.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": [
            {"matcher": {"id": "byName", "options": "utilisation"}, "properties": [{"id": "unit", "value": "percentunit"}]},
            {"matcher": {"id": "byName", "options": "memory used"}, "properties": [{"id": "unit", "value": "bytes"}]}
          ]},
          "options": {"sortBy": [{"displayName": "cards or slices", "desc": true}]},
          "transformations": [
            {"id": "merge", "options": {}},
            {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value #A": "cards or slices", "Value #B": "utilisation", "Value #C": "memory used"}}}
          ],
          "targets": [
            {"refId": "A", "instant": true, "format": "table",
             "expr": "count by (namespace, pod, model) (gpu_policy:device_pod:info{model=~\"$model\", namespace=~\"$namespace\"})"},
            {"refId": "B", "instant": true, "format": "table",
             "expr": "avg by (namespace, pod, model) (gpu_policy:device_pod:info{model=~\"$model\", namespace=~\"$namespace\"} * on (UUID, GPU_I_ID) group_left () gpu_policy:device_utilisation:ratio)"},
            {"refId": "C", "instant": true, "format": "table",
             "expr": "sum by (namespace, pod, model) (gpu_policy:device_pod:info{model=~\"$model\", namespace=~\"$namespace\"} * on (UUID, GPU_I_ID) group_left () gpu_policy:device_memory_used:bytes)"}
          ]
        },
        {
          "id": 11, "title": "Utilisation by card", "type": "timeseries", "gridPos": {"x": 0, "y": 20, "w": 12, "h": 8},
          "description": "One line for each card or MIG slice, named by its node.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "percentunit", "min": 0, "max": 1}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}node}} GPU {{ "{{" }}gpu}} {{ "{{" }}GPU_I_PROFILE}} {{ "{{" }}GPU_I_ID}}",
             "expr": "max by (node, gpu, GPU_I_PROFILE, GPU_I_ID) (gpu_policy:device_utilisation:ratio{model=~\"$model\", node=~\"$node\"})"}
          ]
        },
        {
          "id": 12, "title": "Memory used by card", "type": "timeseries", "gridPos": {"x": 12, "y": 20, "w": 12, "h": 8},
          "description": "One line for each card or MIG slice, named by its node.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "bytes", "min": 0}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}node}} GPU {{ "{{" }}gpu}} {{ "{{" }}GPU_I_PROFILE}} {{ "{{" }}GPU_I_ID}}",
             "expr": "max by (node, gpu, GPU_I_PROFILE, GPU_I_ID) (gpu_policy:device_memory_used:bytes{model=~\"$model\", node=~\"$node\"})"}
          ]
        },
        {
          "id": 13, "title": "Who holds idle cards", "type": "table", "gridPos": {"x": 0, "y": 28, "w": 24, "h": 8},
          "description": "Held by the same pod for all of the idle window, and never at 5% in it.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": [
            {"matcher": {"id": "byName", "options": "memory used"}, "properties": [{"id": "unit", "value": "bytes"}]}
          ]},
          "options": {"sortBy": [{"displayName": "memory used", "desc": true}]},
          "transformations": [
            {"id": "merge", "options": {}},
            {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"GPU_I_PROFILE": "MIG profile", "GPU_I_ID": "MIG instance", "Value": "memory used"}}}
          ],
          "targets": [
            {"refId": "A", "instant": true, "format": "table",
             "expr": "max by (namespace, pod, model, node, gpu, GPU_I_PROFILE, GPU_I_ID) (((gpu_policy:device_pod:info{model=~\"$model\", namespace=~\"$namespace\"} and gpu_policy:device_pod:info offset $idle unless on (UUID, GPU_I_ID) max_over_time(gpu_policy:device_utilisation:ratio[$idle]) >= 0.05) and on (UUID, GPU_I_ID) gpu_policy:device_utilisation:ratio) * on (UUID, GPU_I_ID) group_left () gpu_policy:device_memory_used:bytes)"}
          ]
        },
        {
          "id": 14, "title": "Refusals by reason", "type": "bargauge", "gridPos": {"x": 0, "y": 36, "w": 12, "h": 8},
          "description": "Errors in the time range, by finding code and rule.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}},
          "options": {"orientation": "horizontal", "displayMode": "basic", "reduceOptions": {"calcs": ["lastNotNull"]}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}code}} {{ "{{" }}rule}}", "instant": true,
             "expr": "round(sum by (code, rule) ((max_over_time(gpu_policy_findings_total{severity=\"error\"}[$__range]) unless gpu_policy_findings_total{severity=\"error\"} offset $__range) or increase(gpu_policy_findings_total{severity=\"error\"}[$__range]))) > 0"}
          ]
        },
        {
          "id": 15, "title": "Warnings and audit findings", "type": "bargauge",
          "gridPos": {"x": 12, "y": 36, "w": 12, "h": 8},
          "description": "In warn or audit mode, this includes what enforce would refuse.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}},
          "options": {"orientation": "horizontal", "displayMode": "basic", "reduceOptions": {"calcs": ["lastNotNull"]}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}code}} {{ "{{" }}rule}}", "instant": true,
             "expr": "round(sum by (code, rule) ((max_over_time(gpu_policy_findings_total{severity!=\"error\"}[$__range]) unless gpu_policy_findings_total{severity!=\"error\"} offset $__range) or increase(gpu_policy_findings_total{severity!=\"error\"}[$__range]))) > 0"}
          ]
        },
        {
          "id": 18, "title": "Who was refused", "type": "table", "gridPos": {"x": 0, "y": 44, "w": 12, "h": 8},
          "description": "In the time range, without dry runs. A controller's every retry counts.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "custom": {"filterable": true}}},
          "options": {"sortBy": [{"displayName": "refusals", "desc": true}]},
          "transformations": [
            {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "refusals"}}}
          ],
          "targets": [
            {"refId": "A", "instant": true, "format": "table",
             "expr": "round(sum by (namespace, code) (label_replace((max_over_time(gpu_policy_namespace_findings_total{severity=\"error\"}[$__range]) unless gpu_policy_namespace_findings_total{severity=\"error\"} offset $__range) or increase(gpu_policy_namespace_findings_total{severity=\"error\"}[$__range]), \"namespace\", \"$1\", \"exported_namespace\", \"(.+)\"))) > 0"}
          ]
        },
        {
          "id": 19, "title": "Who was warned", "type": "table", "gridPos": {"x": 12, "y": 44, "w": 12, "h": 8},
          "description": "Without dry runs. In warn or audit mode, this includes what enforce would refuse.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "custom": {"filterable": true}}},
          "options": {"sortBy": [{"displayName": "warnings", "desc": true}]},
          "transformations": [
            {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "warnings"}}}
          ],
          "targets": [
            {"refId": "A", "instant": true, "format": "table",
             "expr": "round(sum by (namespace, code) (label_replace((max_over_time(gpu_policy_namespace_findings_total{severity!=\"error\"}[$__range]) unless gpu_policy_namespace_findings_total{severity!=\"error\"} offset $__range) or increase(gpu_policy_namespace_findings_total{severity!=\"error\"}[$__range]), \"namespace\", \"$1\", \"exported_namespace\", \"(.+)\"))) > 0"}
          ]
        },
        {
          "id": 16, "title": "Reviews", "type": "timeseries", "gridPos": {"x": 0, "y": 52, "w": 12, "h": 8},
          "description": "Across all replicas.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "reqps", "min": 0, "custom": {"showPoints": "always"}}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}webhook}} {{ "{{" }}result}}",
             "expr": "sum by (webhook, result) (rate(gpu_policy_reviews_total[$__rate_interval])) > 0"}
          ]
        },
        {
          "id": 17, "title": "Review time, 99th percentile", "type": "timeseries",
          "gridPos": {"x": 12, "y": 52, "w": 12, "h": 8},
          "description": "Inside the webhook, without the network.",
          "datasource": {"type": "prometheus", "uid": "${datasource}"}, "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [
            {"refId": "A", "legendFormat": "{{ "{{" }}webhook}}",
             "expr": "histogram_quantile(0.99, sum by (le, webhook) (rate(gpu_policy_review_duration_seconds_bucket[$__rate_interval])))"}
          ]
        }
      ]
    }
{{- end }}
