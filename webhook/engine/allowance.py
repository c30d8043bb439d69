"""What one namespace may have: its cards, rules, exceptions and reservations. It judges nothing itself."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from webhook.engine.engine import Engine
from webhook.engine.gpu_pod import GpuPod
from webhook.engine.offers import Ask, Prober, kinds_of, offer_of
from webhook.gpus.resources import NVIDIA_GPU
from webhook.kube.fields import Json
from webhook.kube.quantity import format_short
from webhook.policy.policy import Rule
from webhook.text import listed


def read_allowance(
    engine: Engine,
    namespace: str,
    namespace_labels: Mapping[str, str] | None,
    labels: Mapping[str, str],
    start: int = 0,
    out_of_time: Callable[[], bool] = bool,
) -> Json:
    """For pods with these labels. It names no rule that does not match them, and no card that they cannot reach.

    When its time is up, `next` is the `start` of the rest of the models.
    """
    prober, fleet = Prober(engine, namespace, namespace_labels, labels), engine.fleet
    plain = prober.ask(Ask(NVIDIA_GPU)).verdict
    pod = plain.pod
    offers: list[Json] = []
    notes, rest, kinds = [], {}, kinds_of(fleet)
    for position, (kind, nodes) in enumerate(kinds[start:], start):
        if position > start and out_of_time():
            rest = {"next": position}
            break
        offers += filter(None, [offer_of(prober, kind, nodes)])
    # Only the codes: a message may name another team's reservation.
    if codes := {finding.code for finding in plain.findings if finding.severity == "error"} - {"never-fits"}:
        notes.append(f"A pod with one {NVIDIA_GPU} is refused as {listed(sorted(codes))}. `check --server` says why.")
    if pod and pod.undecided:
        notes.append("The labels of the namespace are not known, so more rules may hold.")
    if not fleet.known:
        notes.append("The webhook does not know the nodes now, so there may be other cards.")
    elif fleet.new_cards:
        notes.append("An autoscaler may add other cards.")
    return {
        "namespace": namespace,
        "mode": engine.policy.mode,
        "models": offers,
        "rules": [_limits(rule) for rule in pod.rules] if pod else [],
        "exceptions": list(_exceptions(prober, pod)) if pod else [],
        "reservations": [each.name for each in pod.owns if prober.matches(each)] if pod else [],
        "guardOrdinaryPods": engine.policy.source.guard_ordinary_pods,
        "help": engine.policy.source.help,
        "notes": notes,
        **rest,
    }


def _limits(rule: Rule) -> Json:
    """In the policy's own words. Its `match` may name other teams, and what it sets shows in the pod."""
    stated = rule.source.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"match", "set"})
    written = {key: write(stated[key]) for key, write in _AS_WRITTEN.items() if key in stated}
    return {**stated, **written, "mode": rule.mode}


def _duration(seconds: int) -> str:
    parts = zip((seconds // 3600, seconds // 60 % 60, seconds % 60), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number)


_AS_WRITTEN: dict[str, Callable[[Any], object]] = {
    "maxGpuMemory": "{:g}GB".format,
    "maxPerGpu": lambda amounts: {name: format_short(amount) for name, amount in amounts.items()},
    "maxRuntime": _duration,
}


def _exceptions(prober: Prober, pod: GpuPod) -> Iterator[Json]:
    """One exception may also lift rules that hold only elsewhere."""
    own = {rule.name for rule in pod.policy.rules if prober.matches(rule)}
    for exception in pod.exceptions:
        if prober.matches(exception) and not pod.policy.has_ended(exception):
            source = exception.source
            lifted = [name for name in source.rules if name in own]
            yield {"rules": lifted, "until": source.until, "reason": source.reason}
