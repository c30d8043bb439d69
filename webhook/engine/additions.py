"""What is added to a GPU pod, in order."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from webhook.engine.context import GpuPodContext
from webhook.engine.placement.affinity import launchable_last, without_unseen_slices
from webhook.engine.placement.mutation import Mutation, term_size
from webhook.engine.placement.placement import Default, Step
from webhook.engine.rules import longest_runtime
from webhook.fleet.fit import judge_fit
from webhook.fleet.fleet import Fleet
from webhook.gpus.resources import NVIDIA_GPU, GpuResource
from webhook.gpus.sharing import MODEL_ANNOTATIONS
from webhook.kube.selectors import contradicts
from webhook.kube.taints import Toleration

_MOST_BAN_BYTES = 2**18  # a ban is copied into every term, and most of it is spellings of MIG slices
_WHOLE_CARDS = {NVIDIA_GPU, "amd.com/gpu"}


def resource_tolerations(fleet: Fleet, gpus: Mapping[str, GpuResource]) -> list[Toleration]:
    """The vendors' own. And by Kubernetes' convention, a taint named after a resource is for pods that ask for it."""
    named = sorted([taint.key for taint in fleet.index.taints if taint.key in gpus and taint.effect == "NoSchedule"])
    keys = dict.fromkeys([*[resource.taint for resource in gpus.values()], *named])
    return [Toleration(key, "Exists", "", "NoSchedule") for key in keys if key]


def add_tolerations(context: GpuPodContext, mutation: Mutation) -> None:
    mutation.tolerate(
        (
            *resource_tolerations(context.fleet, context.request.gpus),
            *context.policy.tolerations,
            *context.placement.tolerations,
        )
    )
    for reservation in context.owns:
        mutation.tolerate(reservation.tolerations)
    # Also for rules in warn mode: stepping back must not take away a toleration that pods rely on.
    for rule in context.rules:
        if rule.mode == "warn":
            mutation.tolerate(rule.tolerations, (rule.name,))


def add_rule_settings(context: GpuPodContext, mutation: Mutation) -> None:
    for rule in context.placement.rules:
        settings = rule.source.set
        mutation.tolerate(rule.tolerations, (rule.name,))
        for key, value in settings.annotations.items():
            mutation.annotate(key, value, rule.name)
    if context.pod.scheduler_name in ("", "default-scheduler"):
        _set_first(context, mutation, "schedulerName", context.pod.scheduler_name, "scheduler_name")
    if not context.pod.runtime_class_name:
        _set_first(context, mutation, "runtimeClassName", "", "runtime_class_name")
    for step in context.placement.pins:
        if not is_in_conflict(context, step):
            mutation.require(*step)


def _set_first(context: GpuPodContext, mutation: Mutation, name: str, has: str, setting: str) -> None:
    for rule in context.placement.rules:
        if value := getattr(rule.source.set, setting):
            if value != has:
                mutation.set_field(name, value, rule.name)
            return


def is_in_conflict(context: GpuPodContext, step: Step) -> bool:
    """Whether every way that the pod has contradicts every option of the step."""
    own = context.pod.constraints
    cards = context.placement.cards[0].clause if context.annotations.models and context.placement.cards else ((),)
    return bool(ways := own.ways) and all(
        any(all(contradicts(term, option) for term in terms) for terms in ((own.selector,), cards, ways))
        for option in step.clause
    )


def add_default_model(context: GpuPodContext, mutation: Mutation) -> None:
    default = context.placement.default
    if default and not context.pod.queued and not _has_chosen(context) and _could_fit(context, mutation, default):
        mutation.tolerate(default.tolerations, default.step.rules)
        mutation.require(launchable_last(default.step.clause, context.fleet, context.request.need), default.step.rules)


def _has_chosen(context: GpuPodContext) -> bool:
    catalogue = context.policy.catalogue
    return (
        context.pins_one_node
        or any(map(context.pod.annotations.get, MODEL_ANNOTATIONS))
        or any(catalogue.resolve(name.partition("/")[2]) for name in context.request.gpus if name != NVIDIA_GPU)
        or any(
            r.operator == "In" and r.key in catalogue.labels and any(map(catalogue.read, r.values))
            for r in context.pod.constraints.requirements
        )
    )


def _could_fit(context: GpuPodContext, mutation: Mutation, default: Default) -> bool:
    trial = mutation.trial()
    trial.tolerate(default.tolerations)
    trial.require(default.step.clause)
    fleet, request = context.fleet, context.request
    piece = request.piece_need
    # No benefit of the doubt here: a default is worth adding only where the pod can run with it as it is.
    certain = context.pod._replace(is_pod=True, queued=False, gated=False, dormant="")
    fit = judge_fit(fleet, replace(context.info(trial), pod=certain, requests=request.need | piece, ruled_out=()))
    if fit.verdict != "unknown":
        return fit.verdict == "fits"
    if fleet.autoscaler and fit.nodes & fleet.remembered:
        return True
    # A default on a doubt may keep a pod Pending, so only the commonest request takes that risk.
    whole = request.gpus.keys() <= _WHOLE_CARDS and not piece
    if not fleet.live:
        return whole
    if not whole or request.cards > 1:
        return False
    if fit.nodes:
        return bool(fleet.autoscaler or fit.nodes & fleet.certain)  # the latter: DRA serves its cards
    return (
        bool(fleet.unknown.node)
        and not default.nodes
        and not mutation.constraints.selector
        and mutation.constraints.terms is None
    )


def add_card_placement(context: GpuPodContext, mutation: Mutation) -> None:
    terms = len(mutation.constraints.terms or ())
    for clause, rules in context.placement.cards:
        if terms > 1 and terms * sum(map(term_size, clause)) > _MOST_BAN_BYTES:
            clause = without_unseen_slices(clause, context.fleet)
        mutation.require(launchable_last(clause, context.fleet, context.request.need), rules)


def add_reservations(context: GpuPodContext, mutation: Mutation) -> None:
    if context.reserved:
        mutation.require(context.reserved.clause)


def add_deadline(context: GpuPodContext, mutation: Mutation) -> None:
    if context.pod.active_deadline_seconds is None and (longest := longest_runtime(context.placement.rules)):
        mutation.set_field("activeDeadlineSeconds", *longest)


def add_preferences(context: GpuPodContext, mutation: Mutation) -> None:
    if context.placement.preferences:
        mutation.prefer(context.placement.preferences, context.placement.preferred_by)


# The default goes before the cards: it is the narrower, so they then often have nothing left to add.
MUTATIONS: tuple[Callable[[GpuPodContext, Mutation], None], ...] = (
    add_tolerations,
    add_rule_settings,
    add_default_model,
    add_card_placement,
    add_reservations,
    add_preferences,
    add_deadline,
)


def mutated(context: GpuPodContext, steps: Iterable[Callable[[GpuPodContext, Mutation], None]] = MUTATIONS) -> Mutation:
    mutation = Mutation(context.pod)
    for mutate in steps:
        mutate(context, mutation)
    return mutation
