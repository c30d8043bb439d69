"""What is added to a GPU pod, in order."""

from collections.abc import Callable

from webhook.engine.case import GpuPod
from webhook.engine.draft import Draft, contradicts
from webhook.engine.plan import Default, Step
from webhook.kube.taints import Toleration
from webhook.policy.resources import NVIDIA_GPU


def add_tolerations(pod: GpuPod, draft: Draft) -> None:
    draft.tolerate(Toleration(r.taint, "Exists", effect="NoSchedule") for r in pod.demand.gpus.values() if r.taint)
    draft.tolerate(pod.policy.tolerations + pod.plan.tolerations)
    # Also for rules in warn mode: stepping back must not take away a toleration that pods rely on.
    for rule in pod.rules:
        if rule.mode == "warn":
            draft.tolerate(rule.tolerations, (rule.name,))


def add_rule_settings(pod: GpuPod, draft: Draft) -> None:
    for rule in pod.plan.rules:
        settings = rule.source.set
        draft.tolerate(rule.tolerations, (rule.name,))
        for key, value in settings.annotations.items():
            draft.annotate(key, value, rule.name)
    for name, field, replaces in (
        ("schedulerName", "scheduler_name", "default-scheduler"),
        ("runtimeClassName", "runtime_class_name", ""),
    ):
        if rule_with := next((rule for rule in pod.plan.rules if getattr(rule.source.set, field)), None):
            draft.set_field(name, getattr(rule_with.source.set, field), rule_with.name, replaces)
    for step in pod.plan.pins:
        if not is_in_conflict(pod, step):
            draft.require(*step)


def is_in_conflict(pod: GpuPod, step: Step) -> bool:
    ways = pod.constraints.alternatives()
    if pod.wishes.models and pod.plan.cards:
        ways = tuple(way + term for way in ways for term in pod.plan.cards[0].clause)
    return bool(ways) and all(contradicts(way, option) for way in ways for option in step.clause)


def add_default_model(pod: GpuPod, draft: Draft) -> None:
    default = pod.plan.default
    if default and not pod.template.queued and not _has_chosen(pod) and _could_fit(pod, draft, default):
        draft.tolerate(default.tolerations, default.step.rules)
        draft.require(*default.step)


def _has_chosen(pod: GpuPod) -> bool:
    catalogue = pod.policy.catalogue
    return (
        pod.pins_one_node
        or any(catalogue.resolve(name.partition("/")[2]) for name in pod.demand.gpus if name != NVIDIA_GPU)
        or any(
            r.operator == "In" and r.key in catalogue.labels and any(map(catalogue.read, r.values))
            for term in pod.constraints.alternatives()
            for r in term
        )
    )


def _could_fit(pod: GpuPod, draft: Draft, default: Default) -> bool:
    trial = Draft(pod.template, draft.constraints)
    trial.tolerate(default.tolerations)
    trial.require(default.step.clause)
    fit = pod.fit(trial.constraints)
    if fit.verdict == "never":
        return False
    if fit.nodes or not pod.fleet.live:
        return True
    # Only a node that nobody has seen could take it. That is a fair bet if nothing speaks against the default.
    selects = draft.selector or draft.terms is not None
    return not default.nodes and not selects and not any(r.pattern or r.unit for r in pod.demand.gpus.values())


def add_card_placement(pod: GpuPod, draft: Draft) -> None:
    for step in pod.plan.cards:
        draft.require(*step)


def add_preferences(pod: GpuPod, draft: Draft) -> None:
    if pod.plan.preferences:
        draft.prefer(pod.plan.preferences, pod.plan.preferred_by)


# The default goes before the cards: it is the narrower, so they then often have nothing left to add.
MUTATIONS: tuple[Callable[[GpuPod, Draft], None], ...] = (
    add_tolerations,
    add_rule_settings,
    add_default_model,
    add_card_placement,
    add_preferences,
)
