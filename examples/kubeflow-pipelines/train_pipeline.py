"""A pipeline with one GPU task. Running this file compiles it to pipeline.yaml in the current folder."""

from kfp import compiler, dsl, kubernetes


@dsl.container_component
def prepare():
    return dsl.ContainerSpec(image="example.com/prepare:1.0")


@dsl.container_component
def train():
    return dsl.ContainerSpec(image="example.com/train:1.0")


@dsl.pipeline
def train_model(gpus: int = 2):
    task = train().after(prepare())
    task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(gpus)
    kubernetes.add_pod_annotation(task, "gpu-policy/models", "a100-80gb")


if __name__ == "__main__":
    compiler.Compiler().compile(train_model, "pipeline.yaml")
