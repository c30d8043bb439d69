"""The smallest object of each kind."""

from tests.builders import GPU, pod
from tests.engine.judging import workload


def template(gpus=1, **spec):
    return {"spec": pod(limits={GPU: gpus} if gpus else {}, **spec)["spec"]}


def group(replicas, gpus=1, **fields):
    return {"replicas": replicas, "template": template(gpus), **fields}


def volcano_job(*tasks, **spec):
    return workload("Job", "batch.volcano.sh/v1alpha1", {"tasks": list(tasks), **spec})


def pytorch_job(workers, gpus=1, **spec):
    roles = {"Master": {"template": template(gpus)}, "Worker": group(workers, gpus)}
    return workload("PyTorchJob", "kubeflow.org/v1", {"pytorchReplicaSpecs": roles, **spec})


def ray_cluster(*groups, **spec):
    cluster = {"headGroupSpec": {"template": template(0)}, "workerGroupSpecs": list(groups), **spec}
    return workload("RayCluster", "ray.io/v1", cluster)


def ray_job(*groups, **cluster):
    return workload("RayJob", "ray.io/v1", {"rayClusterSpec": ray_cluster(*groups, **cluster)["spec"]})


def leader_worker_set(replicas, size, gpus=1, **group):
    spec = {"replicas": replicas, "leaderWorkerTemplate": {"size": size, "workerTemplate": template(gpus), **group}}
    return workload("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", spec)


def job(gpus=1, annotations=None, **spec):
    return workload("Job", "batch/v1", {"template": template(gpus), **spec}, annotations=annotations)
