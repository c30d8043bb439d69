"""What is added to a GPU pod, in order."""

from collections.abc import Callable

from webhook.engine.placement.additions import Draft, contradicts
from webhook.engine.placement.plan import Default, Step
from webhook.engine.pod import GpuPod
from webhook.fleet.fit import judge_fit
from webhook.gpus.resources import HAMI_MODELS, NVIDIA_GPU
from webhook.gpus.supply import MEMORY_OF_ONE_CARD
from webhook.kube.fields import dig
from webhook.kube.quantity import ONE
from webhook.kube.taints import Toleration

_WHOLE_CARDS = {NVIDIA_GPU, "amd.com/gpu"}


def add_tolerations(pod: GpuPod, draft: Draft) -> None:
    draft.tolerate(Toleration(r.taint, "Exists", effect="NoSchedule") for r in pod.demand.gpus.values() if r.taint)
    # By Kubernetes' convention, a taint that is named after a resource is for the pods that ask for it.
    named = (t.key for t in pod.fleet.index.taints if t.key in pod.demand.gpus and t.effect == "NoSchedule")
    draft.tolerate(Toleration(key, "Exists", effect="NoSchedule") for key in sorted(named))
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
        or bool(dig(pod.template.metadata, "annotations", HAMI_MODELS))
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
    fleet, demand = pod.fleet, pod.demand
    piece = {MEMORY_OF_ONE_CARD: int(demand.largest_piece * 1024) * ONE} if demand.largest_piece else {}
    fit = judge_fit(fleet, demand.need | piece, trial.constraints)
    if fit.verdict != "unknown":
        return fit.verdict == "fits"
    if fleet.autoscaler and fit.nodes & fleet.remembered:
        return True
    # A default on a doubt may keep a pod Pending, so only the commonest request takes that risk.
    whole = demand.gpus.keys() <= _WHOLE_CARDS and not piece
    if not fleet.live:
        return whole
    if not whole or demand.cards > 1:
        return False
    if fit.nodes:
        return bool(fleet.autoscaler or fit.nodes & fleet.present)  # the latter: DRA serves its cards
    return fleet.open_ended and not default.nodes and not draft.selector and draft.terms is None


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
