"""Works out what is added to a GPU pod, one step after another."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from webhook.engine.context import GpuPodContext
from webhook.engine.placement.affinity import launchable_last, without_unseen_slices
from webhook.engine.placement.mutation import Mutation, term_size
from webhook.engine.placement.packing import may_cross_namespaces, why_not_packed
from webhook.engine.placement.placement import Default, Step
from webhook.engine.rules import longest_runtime
from webhook.fleet.fit import judge_fit
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES
from webhook.gpus.base import NVIDIA_GPU, GpuResource
from webhook.gpus.sharing import MODEL_ANNOTATIONS
from webhook.kube.selectors import contradicts
from webhook.kube.taints import Toleration

_MOST_BAN_BYTES = 2**18  # a ban is copied into every term, and most of it is spellings of MIG slices
_WHOLE_CARDS = {NVIDIA_GPU, "amd.com/gpu"}


def resource_tolerations(fleet: Fleet, gpus: Mapping[str, GpuResource]) -> list[Toleration]:
    """Returns the tolerations that a pod gets for asking for these GPU resources.

    They are for the vendors' own taints, and for the fleet's taints that are named after one of the resources. By
    Kubernetes' convention, such a taint is for pods that ask for the resource.
    """
    named = sorted([taint.key for taint in fleet.index.taints if taint.key in gpus and taint.effect == "NoSchedule"])
    keys = dict.fromkeys([*[resource.taint for resource in gpus.values()], *named])
    return [Toleration(key, "Exists", "", "NoSchedule") for key in keys if key]


def add_tolerations(context: GpuPodContext, mutation: Mutation) -> None:
    """Adds the tolerations that come with the pod's GPU resources, the policy, its models and its reservations."""
    mutation.tolerate(resource_tolerations(context.fleet, context.request.gpus))
    mutation.tolerate((*context.policy.tolerations, *context.placement.tolerations))
    for reservation in context.owns:
        mutation.tolerate(reservation.tolerations)
    # A rule in warn mode adds its own too: going back from enforce must not take away a toleration that pods rely on.
    for rule in context.rules:
        if rule.mode == "warn":
            mutation.tolerate(rule.tolerations, (rule.name,))


def add_rule_settings(context: GpuPodContext, mutation: Mutation) -> None:
    """Adds what the applied rules have under `set`. A choice of nodes that the pod contradicts is left out."""
    for rule in context.placement.rules:
        mutation.tolerate(rule.tolerations, (rule.name,))
        for key, value in rule.source.set.annotations.items():
            mutation.annotate(key, value, rule.name)
    if context.pod.scheduler_name in ("", "default-scheduler"):
        _set_first(context, mutation, "schedulerName", context.pod.scheduler_name, "scheduler_name")
    if not context.pod.runtime_class_name:
        _set_first(context, mutation, "runtimeClassName", "", "runtime_class_name")
    for step in context.placement.pins:
        if not is_in_conflict(context, step):
            mutation.require(*step)


def _set_first(context: GpuPodContext, mutation: Mutation, name: str, current: str, setting: str) -> None:
    """Sets the spec's field `name` from the first rule with this `setting`, unless that is its `current` value."""
    for rule in context.placement.rules:
        if value := getattr(rule.source.set, setting):
            if value != current:
                mutation.set_field(name, value, rule.name)
            return


def is_in_conflict(context: GpuPodContext, step: Step) -> bool:
    """Returns whether every term that a rule requires contradicts the pod's nodeSelector, affinity or models.

    It is False if the pod's own affinity matches no node anyway.
    """
    own = context.pod.constraints
    choices = [(own.selector,), own.matchable_terms]
    if context.annotations.models and context.placement.cards:
        choices.append(context.placement.cards[0].clause)
    return bool(own.matchable_terms) and all(
        any(all(contradicts(term, option) for term in terms) for terms in choices) for option in step.clause
    )


def add_whole_cards(context: GpuPodContext, mutation: Mutation) -> None:
    """Keeps a pod that must have whole cards off the nodes that share theirs."""
    if whole := context.placement.whole:
        for clause in whole.clauses:
            mutation.require(clause, (whole.rule,) if whole.rule else ())


def add_default_model(context: GpuPodContext, mutation: Mutation) -> None:
    """Keeps the pod to a rule's default model, unless it is queued, has chosen a card, or might not fit there."""
    default = context.placement.default
    if default and not context.pod.queued and not _has_chosen(context) and _could_fit(context, mutation, default):
        mutation.tolerate(default.tolerations, default.step.rules)
        mutation.require(launchable_last(default.step.clause, context.fleet, context.request.need), default.step.rules)


def _has_chosen(context: GpuPodContext) -> bool:
    """Returns whether the pod picks its card by a node, a scheduler's annotation, a resource name or a label."""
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
    """Returns whether the pod is likely enough to run on the default model for the default to be added.

    It is if it fits there, or fits a node that an autoscaler may bring back. It is not if it never fits. In any other
    doubt only a request for whole cards passes, and only for one card if the cluster has nodes.
    """
    trial = mutation.trial()
    trial.tolerate(default.tolerations)
    trial.require(default.step.clause)
    fleet, request = context.fleet, context.request
    piece = request.piece_need
    # The pod gets no benefit of the doubt: a default is worth adding only where the pod can run with it as it is.
    certain = context.pod._replace(is_pod=True, queued=False, gated=False, dormant="")
    fit = judge_fit(fleet, replace(context.pod_info(trial), pod=certain, requests=request.need | piece, ruled_out=()))
    if fit.verdict != "unknown":
        return fit.verdict == "fits"
    if fleet.autoscaler and fit.nodes & fleet.remembered:
        return True
    # Where the fit is unknown, a default may keep a pod Pending, so only the commonest request takes that risk.
    whole = request.gpus.keys() <= _WHOLE_CARDS and not piece
    if not fleet.live:
        return whole
    if not whole or request.cards > 1:
        return False
    if fit.nodes:
        return bool(fleet.autoscaler or fit.nodes & fleet.certain)  # on a certain node, DRA serves the cards
    selects_nodes = mutation.constraints.selector or mutation.constraints.terms is not None
    return bool(fleet.unknown.node) and not default.nodes and not selects_nodes


def add_card_placement(context: GpuPodContext, mutation: Mutation) -> None:
    """Keeps the pod to the cards that it wants and may have. A ban is shortened if its copies would be too large."""
    terms = len(mutation.constraints.terms or ())
    for clause, rules in context.placement.cards:
        if terms > 1 and terms * sum(map(term_size, clause)) > _MOST_BAN_BYTES:
            clause = without_unseen_slices(clause, context.fleet)
        mutation.require(launchable_last(clause, context.fleet, context.request.need), rules)


def add_reservations(context: GpuPodContext, mutation: Mutation) -> None:
    """Keeps the pod off the nodes that are reserved for others."""
    if context.reserved:
        mutation.require(context.reserved.clause)


def add_deadline(context: GpuPodContext, mutation: Mutation) -> None:
    """Sets activeDeadlineSeconds to the shortest maxRuntime, unless the pod has a deadline of its own."""
    if context.pod.active_deadline_seconds is None and (longest := longest_runtime(context.placement.rules)):
        mutation.set_field("activeDeadlineSeconds", *longest)


def add_preferences(context: GpuPodContext, mutation: Mutation) -> None:
    if context.placement.preferences:
        mutation.prefer(context.placement.preferences, context.placement.preferred_by)


def add_packing(context: GpuPodContext, mutation: Mutation) -> None:
    """Draws the pod to the nodes that other packed pods use, if a rule says so and it can do the pod no harm."""
    rule = next((rule for rule in context.placement.rules if rule.source.pack), None)
    if rule and not packing_obstacle(context, mutation):
        mutation.pack(may_cross_namespaces(context.pod.namespace, context.fleet), rule.name)


def packing_obstacle(context: GpuPodContext, mutation: Mutation) -> str:
    """Returns a clause that says why a pod with these additions is not packed, or "" if nothing is in the way."""
    has_preferences = context.pod.preferences or mutation.preferences  # only then does it matter where the pod fits
    return why_not_packed(mutation, context.fleet, context.fit(mutation).nodes if has_preferences else NO_NODES)


# Packing goes last, since it depends on all else that is added.
# Whole cards go before the default model, which is left out if its nodes all share their cards.
# The default model goes before the card placement. It is the narrower, so the latter often has nothing left to add.
MUTATIONS: tuple[Callable[[GpuPodContext, Mutation], None], ...] = (
    add_tolerations,
    add_rule_settings,
    add_whole_cards,
    add_default_model,
    add_card_placement,
    add_reservations,
    add_preferences,
    add_deadline,
    add_packing,
)


def mutated(context: GpuPodContext, steps: Iterable[Callable[[GpuPodContext, Mutation], None]] = MUTATIONS) -> Mutation:
    """Returns all that these steps add to the pod."""
    mutation = Mutation(context.pod)
    for mutate in steps:
        mutate(context, mutation)
    return mutation
