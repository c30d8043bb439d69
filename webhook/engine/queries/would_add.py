"""Finds what a pod would be given if the policy and all its rules were in enforce mode, for the log."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import lru_cache

from webhook.engine.engine import Engine
from webhook.engine.verdict import Verdict
from webhook.fleet.filters.filter import Addition
from webhook.kube.fields import Json
from webhook.text import shorten

_MOST_BYTES = 2**16  # a line in the log is not worth judging a large pod twice


def withheld_additions(engine: Engine, verdict: Verdict, namespaces: Mapping[str, Mapping[str, str]]) -> list[Addition]:
    """Returns what enforce mode would add to the pod, beyond what is added already.

    It is empty for a large pod, and for one that enforce would refuse: its findings say that.
    """
    context, template = verdict.context, verdict.template
    all_rules_enforced = not context or len(context.rules) == len(context.placement.rules)
    if not template or (engine.policy.mode == "enforce" and all_rules_enforced):
        return []
    if context and context.pod.size > _MOST_BYTES:
        return []
    enforced = _enforcing(engine).judge(template, namespaces.get(template.namespace))
    if not (enforced.mutation and enforced.allowed):
        return []
    made = {(field, value) for field, value, _ in verdict.mutation.additions} if verdict.mutation else ()
    return [addition for addition in enforced.mutation.additions if (addition.field, addition.value) not in made]


def addition_for_log(addition: Addition) -> Json:
    """Returns the addition as JSON. Of an annotation it has only the key, because the value may be a secret."""
    value = addition.value.partition("=")[0] if addition.field == "annotation" else shorten(addition.shown_value, 300)
    return {"field": addition.field, "value": value, "rules": addition.rules}


@lru_cache(1)
def _enforcing(engine: Engine) -> Engine:
    rules = tuple(replace(rule, mode="enforce") for rule in engine.policy.rules)
    fleet = copy(engine.fleet)  # its index does not depend on the mode
    fleet.policy = replace(engine.policy, mode="enforce", rules=rules, modes={})
    return Engine(fleet.policy, fleet)
