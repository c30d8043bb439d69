"""Tells whether a refusal rests on our having seen no autoscaler."""

from dataclasses import replace
from functools import lru_cache

from webhook.engine.engine import Engine
from webhook.workloads.workload import Workload


def is_admitted_with_an_autoscaler(engine: Engine, workload: Workload) -> bool:
    """Returns whether no autoscaler is seen, and the policy with `autoscaler: present` would admit the workload."""
    if not engine.fleet.unknown.assumes_no_autoscaler:
        return False
    verdicts = _with_an_autoscaler(engine).judge_workload(workload, engine.fleet.snapshot.namespaces)
    return all(verdict.allowed for verdict in verdicts)


@lru_cache(maxsize=1)
def _with_an_autoscaler(engine: Engine) -> Engine:
    source = engine.policy.source.model_copy(update={"autoscaler": "present"})
    return Engine(replace(engine.policy, source=source), engine.fleet.snapshot)
