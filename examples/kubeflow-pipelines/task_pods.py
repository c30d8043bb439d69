"""Prints a pod for each task of a compiled Kubeflow pipeline, for `gpu-policy check`.

A pod has only what decides where it may run. The script needs PyYAML, which the Kubeflow Pipelines SDK installs.
"""

import argparse
import re
import sys
from pathlib import Path

import yaml

PLACEHOLDER = re.compile(r"\{\{\$\.inputs\.parameters\['([^']+)'\]\}\}")
RESOURCES = {
    "resourceCpuRequest": ("requests", "cpu"),
    "resourceMemoryRequest": ("requests", "memory"),
    "resourceCpuLimit": ("limits", "cpu"),
    "resourceMemoryLimit": ("limits", "memory"),
}


class Unknown(Exception):
    """The task's pod cannot be worked out before the run. The message says why."""


def fill(text, values):
    """Returns the text with each parameter's value in place of its placeholder."""

    def value_of(match):
        if match[1] not in values:
            raise Unknown(f"{match[1].removeprefix('pipelinechannel--')} has no value until the pipeline runs")
        value = values[match[1]]
        # The compiler writes the integer 2 as 2.0.
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return PLACEHOLDER.sub(value_of, text)


def parameters_of(component):
    """Returns the definitions of the component's parameters, by name."""
    return component.get("inputDefinitions", {}).get("parameters", {})


def defaults_of(component):
    """Returns the values of those of the component's parameters that have a default."""
    return {name: spec["defaultValue"] for name, spec in parameters_of(component).items() if "defaultValue" in spec}


def inputs_of(task, component, outer):
    """Returns those of the task's inputs that are known before the run. `outer` has the inputs of its parent."""
    values = defaults_of(component)
    for name, source in task.get("inputs", {}).get("parameters", {}).items():
        constant = source.get("runtimeValue", {}).get("constant")
        if constant is not None and "{{" not in str(constant):
            values[name] = constant
        elif source.get("componentInputParameter") in outer and "parameterExpressionSelector" not in source:
            values[name] = outer[source["componentInputParameter"]]
        else:
            values.pop(name, None)
    return values


def tasks_in(pipeline, parent, values):
    """Yields the executor's label and the known inputs of each task, also in branches, loops and inner pipelines."""
    for task in parent["dag"]["tasks"].values():
        component = pipeline["components"][task["componentRef"]["name"]]
        inputs = inputs_of(task, component, values)
        if "dag" in component:
            yield from tasks_in(pipeline, component, inputs)
        else:
            yield component["executorLabel"], inputs


def resources_of(container, values):
    """Returns the container's requests and limits as Kubernetes writes them."""
    stated, resources = container.get("resources", {}), {}
    for field, (side, name) in RESOURCES.items():
        if field in stated:
            resources.setdefault(side, {})[name] = fill(stated[field], values)
    if accelerator := stated.get("accelerator"):
        if "resourceCount" not in accelerator:
            raise Unknown("an older SDK wrote its accelerator, so compile the pipeline again")
        if "resourceType" not in accelerator:
            raise Unknown("it has an accelerator limit but no accelerator type, so it will get no GPU")
        name, count = fill(accelerator["resourceType"], values), fill(accelerator["resourceCount"], values)
        resources.setdefault("limits", {})[name] = count
    return resources


def placement_of(settings):
    """Returns the fields of the pod spec that come from the task's `kfp.kubernetes` settings."""
    if "nodeAffinity" in settings or "podResourceClaims" in settings:
        raise Unknown("this script does not read node affinity or resource claims")
    selector, tolerations = settings.get("nodeSelector", {}), settings.get("tolerations", [])
    if "nodeSelectorJson" in selector or any("tolerationJson" in toleration for toleration in tolerations):
        raise Unknown("this script does not read a node selector or toleration that is given as JSON")
    for toleration in tolerations:
        if "tolerationSeconds" in toleration:
            toleration["tolerationSeconds"] = int(toleration["tolerationSeconds"])
    deadline = int(settings.get("activeDeadlineSeconds", 0))
    fields = {"nodeSelector": selector.get("labels"), "tolerations": tolerations, "activeDeadlineSeconds": deadline}
    return {name: value for name, value in fields.items() if value}


def pod_of(name, container, settings, values):
    """Returns the pod of one task, or raises Unknown."""
    main = {"name": "main", "image": container["image"], "resources": resources_of(container, values)}
    metadata = {"name": name, **settings.get("podMetadata", {})}
    # The server puts this label on every pod of a run, and a rule may match on it.
    metadata.setdefault("labels", {})["pipelines.kubeflow.org/v2_component"] = "true"
    spec = {"containers": [main], **placement_of(settings)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def read_pipeline(path):
    """Returns the pipeline in the file, and the `kfp.kubernetes` settings of each executor."""
    try:
        pipeline, *rest = yaml.safe_load_all(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        sys.exit(f"{path} cannot be read as a compiled pipeline: {error}")
    if not isinstance(pipeline, dict) or "root" not in pipeline:
        sys.exit(f"{path} is not a pipeline that version 2 of the SDK compiled")
    kubernetes = rest[0].get("platforms", {}).get("kubernetes", {}) if rest and rest[0] else {}
    return pipeline, kubernetes.get("deploymentSpec", {}).get("executors", {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", type=Path, help="the file that the SDK's compiler wrote")
    parser.add_argument("parameters", nargs="*", metavar="NAME=VALUE", help="a value in place of a parameter's default")
    arguments = parser.parse_args()
    pipeline, settings = read_pipeline(arguments.pipeline)
    values = defaults_of(pipeline["root"])
    for parameter in arguments.parameters:
        name, _, value = parameter.partition("=")
        if not value or name not in parameters_of(pipeline["root"]):
            sys.exit(f"{parameter} is not NAME=VALUE for one of the pipeline's parameters")
        values[name] = value

    pods = []
    for label, inputs in tasks_in(pipeline, pipeline["root"], values):
        name, container = label.removeprefix("exec-"), pipeline["deploymentSpec"]["executors"][label].get("container")
        try:
            if container:  # an importer has none
                pods.append(pod_of(name, container, settings.get(label, {}), inputs))
        except Unknown as reason:
            print(f"{name} is left out: {reason}", file=sys.stderr)
    if not pods:
        sys.exit(f"{arguments.pipeline} has no task that can be checked")
    yaml.safe_dump_all(pods, sys.stdout, sort_keys=False)


if __name__ == "__main__":
    main()
