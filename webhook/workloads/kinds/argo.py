"""Argo's workflows and its Rollout."""

from webhook.workloads.kinds.kind import Kind, Pods

KINDS = (
    Kind("argoproj.io", "Workflow"),
    Kind("argoproj.io", "WorkflowTemplate"),
    Kind("argoproj.io", "ClusterWorkflowTemplate"),
    Kind("argoproj.io", "CronWorkflow"),
    Kind("argoproj.io", "Rollout", (Pods("spec"),)),
)
