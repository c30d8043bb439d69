"""KServe's services and runtimes."""

from webhook.workloads.kinds.kind import Kind, Pods, replicas

KINDS = (
    Kind("serving.kserve.io", "InferenceService", (Pods("spec.*", replicas("minReplicas"), ""),)),
    Kind("serving.kserve.io", "LLMInferenceService"),
    Kind("serving.kserve.io", "ServingRuntime"),
    Kind("serving.kserve.io", "ClusterServingRuntime"),
)
