# Needs the Prometheus Operator's CRDs: kubectl apply -k deploy/monitoring/
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gpu-policy
labels:
  # Add the labels by which your Prometheus selects monitors and rules, such as `release: kube-prometheus-stack`.
  - pairs: {app.kubernetes.io/name: gpu-policy}
resources:
  - servicemonitor.yaml
  - prometheusrule.yaml
configMapGenerator:
  - name: gpu-policy-dashboard
    files: [gpu-policy.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}  # for Grafana's dashboard sidecar
