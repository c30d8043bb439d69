"""What is added to a GPU pod, in order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from webhook.engine.gpu_pod import GpuPod
from webhook.engine.placement.affinity import launchable_last, without_unseen_slices
from webhook.engine.placement.mutation import Mutation, term_size
from webhook.engine.placement.placement import Default, Step
from webhook.fleet.fit import judge_fit
from webhook.fleet.fleet import Fleet
from webhook.gpus.resources import NVIDIA_GPU, GpuResource
from webhook.gpus.sharing import MODEL_ANNOTATIONS
from webhook.kube.selectors import contradicts
from webhook.kube.taints import Toleration
from webhook.policy.policy import Rule

_MOST_BAN_BYTES = 2**18  # a ban is copied into every term, and most of it is spellings of MIG slices
_WHOLE_CARDS = {NVIDIA_GPU, "amd.com/gpu"}


def resource_tolerations(fleet: Fleet, gpus: Mapping[str, GpuResource]) -> list[Toleration]:
    """The vendors' own. And by Kubernetes' convention, a taint named after a resource is for pods that ask for it."""
    named = sorted([taint.key for taint in fleet.index.taints if taint.key in gpus and taint.effect == "NoSchedule"])
    keys = dict.fromkeys([*[resource.taint for resource in gpus.values()], *named])
    return [Toleration(key, "Exists", "", "NoSchedule") for key in keys if key]


def add_tolerations(pod: GpuPod, mutation: Mutation) -> None:
    mutation.tolerate(
        (*resource_tolerations(pod.fleet, pod.request.gpus), *pod.policy.tolerations, *pod.placement.tolerations)
    )
    for reservation in pod.owns:
        mutation.tolerate(reservation.tolerations)
    # Also for rules in warn mode: stepping back must not take away a toleration that pods rely on.
    for rule in pod.rules:
        if rule.mode == "warn":
            mutation.tolerate(rule.tolerations, (rule.name,))


def add_rule_settings(pod: GpuPod, mutation: Mutation) -> None:
    for rule in pod.placement.rules:
        settings = rule.source.set
        mutation.tolerate(rule.tolerations, (rule.name,))
        for key, value in settings.annotations.items():
            mutation.annotate(key, value, rule.name)
    if pod.spec.scheduler_name in ("", "default-scheduler"):
        _set_first(pod, mutation, "schedulerName", pod.spec.scheduler_name, "scheduler_name")
    if not pod.spec.runtime_class_name:
        _set_first(pod, mutation, "runtimeClassName", "", "runtime_class_name")
    for step in pod.placement.pins:
        if not is_in_conflict(pod, step):
            mutation.require(*step)


def _set_first(pod: GpuPod, mutation: Mutation, name: str, has: str, setting: str) -> None:
    for rule in pod.placement.rules:
        if value := getattr(rule.source.set, setting):
            if value != has:
                mutation.set_field(name, value, rule.name)
            return


def is_in_conflict(pod: GpuPod, step: Step) -> bool:
    """Whether every way that the pod has contradicts every option of the step."""
    own = pod.spec.constraints
    cards = pod.placement.cards[0].clause if pod.annotations.models and pod.placement.cards else ((),)
    return bool(ways := own.ways) and all(
        any(all(contradicts(term, option) for term in terms) for terms in ((own.selector,), cards, ways))
        for option in step.clause
    )


def add_default_model(pod: GpuPod, mutation: Mutation) -> None:
    default = pod.placement.default
    if default and not pod.spec.queued and not _has_chosen(pod) and _could_fit(pod, mutation, default):
        mutation.tolerate(default.tolerations, default.step.rules)
        mutation.require(launchable_last(default.step.clause, pod.fleet, pod.request.need), default.step.rules)


def _has_chosen(pod: GpuPod) -> bool:
    catalogue = pod.policy.catalogue
    return (
        pod.pins_one_node
        or any(map(pod.spec.annotations.get, MODEL_ANNOTATIONS))
        or any(catalogue.resolve(name.partition("/")[2]) for name in pod.request.gpus if name != NVIDIA_GPU)
        or any(
            r.operator == "In" and r.key in catalogue.labels and any(map(catalogue.read, r.values))
            for r in pod.spec.constraints.requirements
        )
    )


def _could_fit(pod: GpuPod, mutation: Mutation, default: Default) -> bool:
    trial = mutation.trial()
    trial.tolerate(default.tolerations)
    trial.require(default.step.clause)
    fleet, request = pod.fleet, pod.request
    piece = request.piece_need
    # No benefit of the doubt here: a default is worth adding only where the pod can run with it as it is.
    certain = pod.spec._replace(is_pod=True, queued=False, gated=False, dormant="")
    fit = judge_fit(fleet, replace(pod.info(trial), pod=certain, requests=request.need | piece, ruled_out=()))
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
        return bool(fleet.autoscaler or fit.nodes & fleet.present)  # the latter: DRA serves its cards
    return (
        fleet.open_ended
        and not default.nodes
        and not mutation.constraints.selector
        and mutation.constraints.terms is None
    )


def add_card_placement(pod: GpuPod, mutation: Mutation) -> None:
    terms = len(mutation.constraints.terms or ())
    for clause, rules in pod.placement.cards:
        if terms > 1 and terms * sum(map(term_size, clause)) > _MOST_BAN_BYTES:
            clause = without_unseen_slices(clause, pod.fleet)
        mutation.require(launchable_last(clause, pod.fleet, pod.request.need), rules)


def add_fence(pod: GpuPod, mutation: Mutation) -> None:
    if pod.fence:
        mutation.require(pod.fence.clause)


def add_deadline(pod: GpuPod, mutation: Mutation) -> None:
    if pod.spec.active_deadline_seconds is None and (longest := longest_runtime(pod.placement.rules)):
        mutation.set_field("activeDeadlineSeconds", *longest)


def longest_runtime(rules: Sequence[Rule]) -> tuple[int, str] | None:
    """In seconds, with the rule that sets it."""
    limits = [(rule.source.max_runtime, rule.name) for rule in rules if rule.source.max_runtime]
    return min(limits) if limits else None


def add_preferences(pod: GpuPod, mutation: Mutation) -> None:
    if pod.placement.preferences:
        mutation.prefer(pod.placement.preferences, pod.placement.preferred_by)


# The default goes before the cards: it is the narrower, so they then often have nothing left to add.
MUTATIONS: tuple[Callable[[GpuPod, Mutation], None], ...] = (
    add_tolerations,
    add_rule_settings,
    add_default_model,
    add_card_placement,
    add_fence,
    add_preferences,
    add_deadline,
)


def mutated(pod: GpuPod, steps: Iterable[Callable[[GpuPod, Mutation], None]] = MUTATIONS) -> Mutation:
    mutation = Mutation(pod.spec)
    for mutate in steps:
        mutate(pod, mutation)
    return mutation
