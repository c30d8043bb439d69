"""A GPU task needs a limit and one annotation. gpu-policy adds the toleration and the node selector."""

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG
from kubernetes.client import V1ResourceRequirements

with DAG("train_model", schedule=None):
    prepare = KubernetesPodOperator(
        task_id="prepare",
        namespace="airflow",
        image="example.com/prepare:1.0",
    )
    train = KubernetesPodOperator(
        task_id="train",
        namespace="airflow",
        image="example.com/train:1.0",
        container_resources=V1ResourceRequirements(limits={"nvidia.com/gpu": "2"}),
        annotations={"gpu-policy/models": "a100"},
    )
    prepare >> train
