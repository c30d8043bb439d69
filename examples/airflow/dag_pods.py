"""Prints the pods of the KubernetesPodOperator tasks in a DAG file or folder. It needs no cluster and no database.

Example: python dag_pods.py dags/ | gpu-policy check - --policy policy.yaml --nodes fleet.yaml
"""

import argparse
import contextlib
import itertools
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2


def pods(path: Path, namespace: str) -> Iterator[dict[str, Any]]:
    # Imported late, because Airflow may log as it loads.
    from airflow.dag_processing.dagbag import DagBag
    from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
    from kubernetes.client import ApiClient

    sys.path.append(str(path if path.is_dir() else path.parent))  # as Airflow does, for the DAGs' own modules
    bag = DagBag(path)
    if bag.import_errors:
        sys.exit("\n".join(f"error: {file}: {error}" for file, error in bag.import_errors.items()))
    for dag in bag.dags.values():
        for task in dag.tasks:
            if not issubclass(task.operator_class, KubernetesPodOperator):
                continue
            for map_index, operator in operators(task):
                # Stands in for the connection, which Airflow would look up in its database.
                connection = json.dumps({"conn_type": "kubernetes", "extra": {"namespace": namespace}})
                os.environ.setdefault(f"AIRFLOW_CONN_{operator.kubernetes_conn_id}".upper(), connection)
                operator.random_name_suffix = False
                # Without a context, the pod would lack the dag_id and task_id labels that rules match on.
                instance = SimpleNamespace(dag_id=dag.dag_id, task_id=task.task_id, map_index=map_index, try_number=1)
                pod = operator.build_pod_request_obj({"dag": dag, "ti": instance, "run_id": "check"}, dry_run=True)
                pod = rendered(ApiClient().sanitize_for_serialization(pod), operator)
                if "{{" in json.dumps(gpu_request(pod)):
                    leave_out(task, "its resources or annotations depend on run-time values")
                else:
                    yield pod


def operators(task: Any) -> Iterator[tuple[int, Any]]:
    """The task itself or, for a mapped one, each operator that it expands to, with its map index."""
    if not hasattr(task, "expand_input"):
        yield -1, task
        return
    given = task.expand_input.value
    if isinstance(given, dict) and all(isinstance(values, list) for values in given.values()):
        given = [dict(zip(given, values, strict=True)) for values in itertools.product(*given.values())]
    if isinstance(given, list) and all(isinstance(arguments, dict) for arguments in given):
        yield from enumerate(map(task.unmap, given))
    else:
        leave_out(task, "it is mapped over run-time values")


def rendered(value: Any, operator: Any) -> Any:
    """Fills in the templates that need only the defaults of `params`. The others stay as they are."""
    if isinstance(value, dict):
        return {key: rendered(item, operator) for key, item in value.items()}
    if isinstance(value, list):
        return [rendered(item, operator) for item in value]
    if isinstance(value, str) and "{{" in value:
        with contextlib.suppress(jinja2.TemplateError):
            template = jinja2.Template(value, undefined=jinja2.StrictUndefined)
            return template.render(params=operator.params.dump())
    return value


def gpu_request(pod: dict[str, Any]) -> list[Any]:
    annotations = pod["metadata"].get("annotations", {})
    return [
        *(container.get("resources") for container in pod["spec"]["containers"]),
        *(value for key, value in annotations.items() if key.startswith("gpu-policy/")),
    ]


def leave_out(task: Any, reason: str) -> None:
    print(f"note: {task.dag_id}.{task.task_id} is left out: {reason}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path, help="a DAG file, or a folder of them")
    parser.add_argument("--namespace", default="default", help="for tasks that name none")
    arguments = parser.parse_args()
    # Airflow logs to standard output, and DAG files may print there: send both to standard error.
    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)
        os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "WARNING")
        found = list(pods(arguments.path.resolve(), arguments.namespace))
        if not found:
            sys.exit(f"error: {arguments.path} has no KubernetesPodOperator task")
        print(json.dumps({"apiVersion": "v1", "kind": "List", "items": found}, indent=2), file=output)


if __name__ == "__main__":
    main()
