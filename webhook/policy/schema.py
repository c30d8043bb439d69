"""Defines the policy file, field by field. The descriptions become the JSON Schema that editors show."""

import calendar
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from webhook.files.strict import OneOrMany, Section, Text
from webhook.gpus.catalogue import parse_memory
from webhook.policy.codes import CODES, Action, Mode
from webhook.policy.kube_schema import (
    Group,
    Key,
    LabelSelector,
    Namespace,
    NodeSelectorTerm,
    ObjectName,
    Quantity,
    ResourceName,
    Taint,
    Toleration,
    Value,
    matching,
)
from webhook.sources import SOURCES
from webhook.text import quote, suggestion

API_VERSION = "gpu-policy/v1"
_SOURCE_NAMES = [source.name for source in SOURCES]
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def _memory(value: Any) -> float:
    """Returns a size such as 40GB as a number of GB."""
    size = parse_memory(str(value))
    if size is None:
        raise ValueError(f"{quote(value)} is not a size, such as 40GB")
    return size


def _code(value: str) -> str:
    if value not in CODES:
        raise ValueError(f"unknown finding code {quote(value)}. {suggestion(value, CODES)}")
    return value


def _source(value: str) -> str:
    if value not in _SOURCE_NAMES:
        raise ValueError(f"unknown source {quote(value)}. {suggestion(value, _SOURCE_NAMES)}")
    return value


def _duration(value: Any) -> int:
    """Returns a length of time such as 1h30m in seconds."""
    written = str(value).replace(" ", "")
    seconds = 0
    if re.fullmatch(r"([0-9]{1,9}[dhms]){1,4}", written):
        seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"([0-9]+)([dhms])", written))
    if not 0 < seconds < 2**31:
        raise ValueError(f"{quote(value)} is not a length of time, such as 8h, 1h30m or 7d")
    return seconds


def _date(value: str) -> str:
    year, month, day = map(int, value.split("-"))
    if not (year and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]):
        raise ValueError(f"{quote(value)} is not a day of the calendar")
    return value


Duration = Annotated[int, BeforeValidator(_duration, json_schema_input_type=str)]
Code = Annotated[str, AfterValidator(_code)]
Date = Annotated[Text, matching(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", "a date such as 2027-03-01"), AfterValidator(_date)]
Sentence = Annotated[
    Text, AfterValidator(str.strip), matching(r"[^\x00-\x1f\x7f]{1,300}", "one line of up to 300 characters")
]
Memory = Annotated[float, BeforeValidator(_memory, json_schema_input_type=str | float)]
Name = Annotated[Text, matching(r"[^\x00-\x1f\x7f]{1,63}", "a name of 1 to 63 characters on one line")]
ModelNames = Annotated[list[Text], OneOrMany]
SourceName = Annotated[str, AfterValidator(_source), Field(json_schema_extra={"enum": [*_SOURCE_NAMES]})]
Pattern = Annotated[Text, matching(r"[-a-z0-9*?\[\]!]{1,80}", "a namespace's name or a pattern such as train-*")]


class Exempt(Section):
    namespaces: Annotated[list[Namespace], OneOrMany] = Field(
        [], description="Exact names, added to kube-system, our own and those of the GPU Operator and KAI."
    )


class ModelEntry(Section):
    label_values: Annotated[list[Value], OneOrMany] = Field([], description="Label values that mean this model.")
    memory: Memory | None = Field(None, description="The nominal size of one card, such as 48GB.")
    tolerations: list[Toleration] = Field(
        [], description="Added only where the models annotation or a rule's default names this model."
    )


class Pool(Section):
    name: Name = Field(description="Shown in messages.")
    labels: dict[Key, Value] = Field({}, description="Its nodes' labels. State the model label at least.")
    taints: list[Taint] = Field([], description="Its nodes' taints.")
    allocatable: dict[Key, Quantity] = Field({}, description="What one node offers. State the GPU resources at least.")
    max_nodes: int | None = Field(None, ge=0, lt=10**9, description="The most nodes that it can have at once.")


class Workload(Section):
    group: Group = Field(description="The API group, such as example.com.")
    resource: ObjectName = Field(description="The plural in lower case, such as trainers.")


class Match(Section):
    namespaces: Annotated[list[Pattern], OneOrMany] | None = Field(
        None, min_length=1, description="Names or patterns such as train-*."
    )
    exclude_namespaces: Annotated[list[Pattern], OneOrMany] = Field([], description="Names or patterns to leave out.")
    namespace_selector: LabelSelector = Field(LabelSelector.model_construct(), description="On the namespace's labels.")
    pod_selector: LabelSelector = Field(LabelSelector.model_construct(), description="On the pod's labels.")


class Set(Section):
    node_selector: dict[Key, Value] = Field({}, description="Added to the pod's; a different value is a conflict.")
    node_selector_terms: list[NodeSelectorTerm] = Field([], description="Required node affinity: one term must hold.")
    tolerations: list[Toleration] = Field([], description="Lets the pods onto nodes with these taints.")
    scheduler_name: ObjectName | None = Field(None, description="Only in place of the default scheduler.")
    runtime_class_name: ObjectName | None = Field(None, description="Only where the pod names none.")
    annotations: dict[Key, Text] = Field({}, description="Added where the pod lacks them.")


class PerGpu(Section):
    cpu: Quantity | None = Field(None, description="Such as 8.")
    memory: Quantity | None = Field(None, description="Such as 32Gi.")


class Reservation(Section):
    name: Name = Field(description="Shown to those who are kept off its nodes.")
    nodes: LabelSelector = Field(description="The nodes, by their labels.")
    owners: Match = Field(description="The pods that may use them, as a rule's match.")
    tolerations: list[Toleration] = Field([], description="Added for the owners.")


class RuleException(Section):
    rules: Annotated[list[Name], OneOrMany] = Field(min_length=1, description="The names of the rules that it lifts.")
    match: Match = Field(description="For whom, as a rule's match.")
    until: Date = Field(description="Its last day, in UTC.")
    reason: Sentence = Field(description="Why it was granted.")


class Rule(Section):
    name: Name = Field(description="Shown in messages, logs and metrics.")
    mode: Mode | None = Field(None, description="Defaults to the policy's mode.")
    match: Match = Field(Match.model_construct(), description="All must hold. Without it, every GPU pod.")
    allowed_models: ModelNames | None = Field(None, description="Only these; nodes with no model label are ruled out.")
    forbidden_models: ModelNames = Field([], description="Never these; nodes with no model label stay open.")
    default_models: ModelNames = Field([], description="For pods that choose nothing themselves.")
    preferred_models: ModelNames = Field([], description="A soft preference, best first.")
    whole_cards: bool = Field(False, description="Keep pods that ask for cards off nodes that share or slice them.")
    pack: bool = Field(False, description="Fill nodes that are in use before empty ones, under the default scheduler.")
    max_gpus_per_pod: int | None = Field(None, ge=0, description="Cards, slices and replicas; not units of memory.")
    max_gpu_memory: Memory | None = Field(None, description="For each card or slice, such as 10GB.")
    max_per_gpu: PerGpu | None = Field(None, description="The most that a pod may request for each of its GPUs.")
    max_runtime: Duration | None = Field(None, description="activeDeadlineSeconds: added if absent, refused if longer.")
    max_gpus_per_workload: int | None = Field(None, ge=0, description="For all the pods that a workload runs at once.")
    set: Set = Field(Set.model_construct(), description="Fields to give the pod.")


class GPUPolicy(Section):
    """A gpu-policy policy file."""

    api_version: Literal["gpu-policy/v1"] = Field(description="The version of this format.")
    kind: Literal["GPUPolicy"] = Field(description="Always GPUPolicy.")
    mode: Mode = Field("enforce", description="enforce refuses, warn warns, and audit only logs and counts.")
    exempt: Exempt = Field(Exempt.model_construct(), description="Pods that get no patch and no findings.")
    model_labels: Annotated[list[Key], OneOrMany] = Field(
        [], description="Node labels that name the model, tried before the built-in ones."
    )
    gpu_resources: Annotated[list[ResourceName], OneOrMany] = Field(
        [], description="Added to the built-in GPU resource names."
    )
    tolerations: list[Toleration] = Field([], description="Added to every GPU pod, beside the vendor's own.")
    models: dict[Value, ModelEntry] = Field({}, description="Adds to the built-in catalogue, or extends an entry.")
    autoscaler: Literal["detect", "present", "absent"] = Field(
        "detect", description="Whether something adds nodes. detect looks for the signs of known autoscalers."
    )
    pools_complete: bool = Field(False, description="The autoscaler can add nothing but the pools and the nodes seen.")
    pools: list[Pool] = Field([], description="Kinds of node that may not exist right now.")
    transient_taints: Annotated[list[Key], OneOrMany] = Field(
        [], description="Keys of taints that something lifts, beside the built-in ones. They refuse no pod."
    )
    ignore_sources: Annotated[list[SourceName], OneOrMany] = Field(
        [], description="Sources of cluster objects that are not to be watched, granted or read."
    )
    workloads: list[Workload] = Field([], description="More kinds for the webhook to be called on.")
    checks: dict[Code, Action] = Field(
        {},
        description="deny, warn or ignore, by finding code.",
        json_schema_extra={"propertyNames": {"enum": [*CODES]}},
    )
    help: Sentence | None = Field(None, description="Ends every refusal: where to ask.")
    guard_ordinary_pods: bool = Field(False, description="Keep pods that need no GPU off GPU nodes.")
    reservations: list[Reservation] = Field([], description="Nodes that only their owners' GPU pods may use.")
    exceptions: list[RuleException] = Field([], description="Lift rules for some pods, until a date.")
    rules: list[Rule] = Field([], description="All rules that match a pod apply to it.")
