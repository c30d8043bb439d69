"""Describes Argo's workflows, whose templates make a pod only when they are called, and its Rollout."""

from collections.abc import Iterator
from functools import partial

from webhook.kube.fields import text_at
from webhook.workloads.composed import ComposedPod, Place
from webhook.workloads.kinds.kind import Kind, Pods

_PLACEMENT = ("nodeSelector", "affinity", "tolerations")


def _calls(template: Place) -> Iterator[str]:
    """Yields the names of the templates that a steps or DAG template runs whatever its parameters and results are."""
    steps = list(template.at("steps").items())
    tasks = [] if template.at("dag.target").value else list(template.at("dag.tasks").items())
    # A task that waits for one outcome may be omitted, and then so is all that depends on it.
    if any(mark in text_at(task.value, "depends") for task in tasks for mark in ".!"):
        tasks = [task for task in tasks if not task.get("depends")]
    for step in steps + tasks:
        if not any(step.get(key) for key in ("when", "withParam", "withSequence", "templateRef")):
            yield text_at(step.value, "template")


def _callers(workflow: Place, templates: list[Place]) -> dict[str, Place]:
    """Returns the name of each template that is sure to run, with one template that calls it.

    The entrypoint and the exit handler have an empty place as their caller.
    """
    by_name = {text_at(template.value, "name"): template for template in templates}
    entrypoint = text_at(workflow.value, "entrypoint") or (next(iter(by_name)) if len(templates) == 1 else None)
    waiting = [name for name in (entrypoint, text_at(workflow.value, "onExit") or None) if name is not None]
    nobody = workflow._replace(value=None)
    callers = dict.fromkeys(waiting, nobody)
    while waiting:
        caller = by_name.get(waiting.pop(), nobody)
        for name in _calls(caller):
            if name and name not in callers:
                callers[name] = caller
                waiting.append(name)
    return callers


def _pods(at: str, reusable: bool, root: Place) -> Iterator[ComposedPod]:
    """Yields the pod of each template that has resources or a container set. `at` is the workflow spec's path."""
    workflow = root.at(at)
    templates, defaults = list(workflow.at("templates").items()), workflow.at("templateDefaults")
    callers = _callers(workflow, templates)
    shared_patches = [_patch(workflow), _patch(defaults)]
    for template in templates:
        if not (pod := _containers(template)):
            continue
        caller, patches = callers.get(text_at(template.value, "name")), {*shared_patches, _patch(template)}
        if caller is None:
            pod.tentative = "the workflow may never call this template"
        elif "resources" in patches:
            pod.tentative = "podSpecPatch may change its resources"
        if not any(patches):
            # Whoever submits a WorkflowTemplate may replace what it sets for the whole workflow.
            inherited: tuple[Place, ...] = ()
            if caller is not None:
                inherited = (caller,) if reusable else (caller, workflow)
            for key in _PLACEMENT:
                pod.take(key, template, defaults, *inherited)
            for key in ("schedulerName", "priorityClassName"):
                pod.take(key, template, defaults, workflow)
        pod.merge_metadata(workflow.at("podMetadata"), defaults.at("metadata"), template.at("metadata"))
        yield pod


def _patch(place: Place) -> str:
    """Returns what the podSpecPatch here may change: "resources", "placement", or "" if there is none.

    A patch with no field in it is filled in later, so it may change the resources.
    """
    patch = text_at(place.value, "podSpecPatch")
    if not patch:
        return ""
    return "resources" if "resources" in patch or ":" not in patch else "placement"


def _containers(template: Place) -> ComposedPod | None:
    """Returns a pod with the template's containers, or None if it has neither resources nor a container set."""
    main = [place for key in ("container", "script") if isinstance((place := template.at(key)).value, dict)]
    in_set = list(template.at("containerSet.containers").items())
    running = [*main, *in_set, *template.at("sidecars").items()]
    init = list(template.at("initContainers").items())
    asking = next((container for container in running + init if container.get("resources")), None)
    if in_set:
        path = (*template.path, "containerSet")
    elif asking:
        path = (*asking.path, "resources")
    else:
        return None
    pod = ComposedPod(template.path, path, (*template.path, "metadata"))
    for container in init:
        pod.add_container(container, "initContainers")
    for container in running:
        pod.add_container(container)
    return pod


def _workflow(name: str, at: str = "spec", reusable: bool = False) -> Kind:
    return Kind("argoproj.io", name, compose=partial(_pods, at, reusable), placement_depth=at.count(".") + 1)


KINDS = (
    _workflow("Workflow"),
    _workflow("WorkflowTemplate", reusable=True),
    _workflow("ClusterWorkflowTemplate", reusable=True),
    _workflow("CronWorkflow", "spec.workflowSpec"),
    Kind("argoproj.io", "Rollout", (Pods("spec"),)),
)
