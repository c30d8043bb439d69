"""Describes Kubeflow Trainer's kinds. A TrainJob has no pod template: it overrides parts of its runtime's."""

from collections.abc import Iterator

from webhook.workloads.composed import ComposedPod, Place
from webhook.workloads.kinds.kind import Kind, Pods, replicas, runtime

GROUP = "trainer.kubeflow.org"
NODE = "node"  # the name of the job that trains, and of its container


def _overrides(spec: Place) -> Iterator[tuple[Place, Place]]:
    """Yields the metadata and spec of each override of the training pods, in the three forms that releases have had."""
    for key in ("podSpecOverrides", "podTemplateOverrides"):
        for override in spec.at(key).items():
            if any(job.get("name") == NODE for job in override.at("targetJobs").items()):
                yield override.at("metadata"), override if key == "podSpecOverrides" else override.at("spec")
    for patch in spec.at("runtimePatches").items():
        for job in patch.at("trainingRuntimeSpec.template.spec.replicatedJobs").items():
            if job.get("name") == NODE:
                yield job.at("template.spec.template.metadata"), job.at("template.spec.template.spec")


def _pods(root: Place) -> Iterator[ComposedPod]:
    """Yields the training pod, if the TrainJob states resourcesPerNode."""
    trainer = root.at("spec.trainer")
    resources = trainer.at("resourcesPerNode")
    if not resources.value:
        return
    pod = ComposedPod(trainer.path, resources.path, (*trainer.path, "metadata"), has_runtime=True)
    node = pod.append("containers", {"resources": resources.value, "env": trainer.get("env")}, trainer.path)
    pod.origins[*node, "resources"] = resources.path
    overrides = list(_overrides(root.at("spec")))
    for key in ("nodeSelector", "affinity", "tolerations"):
        pod.take(key, *(spec for _, spec in reversed(overrides)))
    pod.merge_metadata(*(metadata for metadata, _ in overrides))
    yield pod


KINDS = (
    Kind(GROUP, "TrainJob", (Pods("spec.trainer", replicas("numNodes"), ""),), queued_whole=True, compose=_pods),
    runtime(GROUP, "TrainingRuntime"),
    runtime(GROUP, "ClusterTrainingRuntime"),
)
