"""The findings on a whole workload, in a cluster with some objects beside its nodes."""

from tests.builders import GPU, engine, node, pod
from tests.engine.judging import A100_40, template_of, workload
from webhook.workloads.workload import read_workload

NODES = [node(name, A100_40, 8, labels={"pool": name}, has={"ephemeral-storage": "1Ti"}) for name in "abcd"]


def findings(obj, *cluster, nodes=NODES, **policy_fields):
    verdicts = engine([*nodes, *cluster], **policy_fields).judge_workload(read_workload(obj, "default"), {})
    return [finding for verdict in verdicts for finding in verdict.findings]


def outcome(obj, *cluster, **options):
    return [f"{finding.severity} {finding.code}" for finding in findings(obj, *cluster, **options)]


def message(obj, *cluster, **options):
    (finding,) = findings(obj, *cluster, **options)
    return finding.message


def gpus(cards=1, **spec):
    return pod(limits={GPU: cards} | spec.pop("limits", {}), **spec)


def job(pod, pods=1, **metadata):
    return workload("Job", "batch/v1", {"parallelism": pods, "template": template_of(pod)}, **metadata)


def pytorch_job(master, worker, workers=1, spec=None, **metadata):
    roles = {
        "Master": {"template": template_of(master)},
        "Worker": {"replicas": workers, "template": template_of(worker)},
    }
    return workload("PyTorchJob", "kubeflow.org/v1", {"pytorchReplicaSpecs": roles, **(spec or {})}, **metadata)


def as_patch(obj):
    """Without its image, a template is only a part of one."""
    del obj["spec"]["template"]["spec"]["containers"][0]["image"]
    return obj
