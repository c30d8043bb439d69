"""Reports what cannot be judged: a pod that is too large or malformed, a value that is filled in later, and a rule that
needs namespace labels which are not known.
"""

from collections.abc import Iterator

from webhook.engine.annotations import is_expression
from webhook.engine.context import PodContext
from webhook.engine.findings import Finding
from webhook.kube.pod import Constraints
from webhook.policy.policy import Policy, Rule
from webhook.text import quote
from webhook.workloads.limits import LARGE, MOST_CARD_NAMES, over_limit
from webhook.workloads.pod import Pod, Unread

_LATER = "so this template is not judged; its pods are when they are made"


def with_card_name_limit(pod: Pod, policy: Policy) -> Pod:
    """Returns the pod, marked as unread if it names cards in too many ways.

    This is the one limit that depends on the policy. It exists because each name of a card has to be looked up.
    """
    terms = pod.constraints.terms or ()
    if pod.size < LARGE and sum([len(r.values) for term in terms for r in term]) < MOST_CARD_NAMES:
        return pod
    on_models = {r for r in pod.constraints.requirements if r.key in policy.catalogue.labels}
    values = set().union(*(r.values for r in on_models))
    values.update(name for name in pod.requests if (resource := policy.resources.get(name)) and not resource.mistyped)
    if problem := over_limit(max(len(values), len(on_models)), MOST_CARD_NAMES, "different ways to name a card"):
        return pod._replace(unread=Unread(pod.path, problem, True, ()))
    return pod


def check_unread(context: PodContext) -> Iterator[Finding]:
    """Yields a finding if a pod that seems to ask for GPUs could not be read. Other pods are never ours to refuse."""
    unread, resources = context.pod.unread, context.policy.resources
    if unread and unread.too_complex:
        if context.request or any(map(resources.get, unread.resources)):
            yield too_complex(context, f"has {unread.problem}")
    elif unread:
        written = unread.resources[0].lower()
        if not any(mark in written for mark in ("gpu", "nvidia.com/", "habana.ai/", *resources.site_names)):
            return
        if context.pod.built_in:
            yield Finding("invalid-field", unread.field, (unread.problem,), is_invalid=True)
        else:
            yield Finding("not-evaluated", unread.field, (f"{unread.problem}, {_LATER}",))


def too_complex(context: PodContext, problem: str) -> Finding:
    """Returns the finding for a Pod that is past a limit, or for a template the warning that it is not judged."""
    if not context.pod.is_pod:
        return Finding("not-evaluated", context.pod.path, (f"{problem}, {_LATER}",))
    # Such a pod is not placed, so it takes the mode of any enforced rule that it would otherwise get round.
    fix = "Make it smaller. One expression can list many values, in place of a term for each."
    return Finding("too-complex", context.pod.path, (problem, fix), context.first_enforced_rule)


def check_expressions(context: PodContext) -> Iterator[Finding]:
    """Yields a finding if a GPU template's choice of nodes cannot be judged because it is filled in later."""
    if context.request and _has_expressions(context.pod):
        why = "its choice of nodes is filled in later; its pods are judged when they are made"
        yield Finding("not-evaluated", context.pod.path, (why,))


def without_expressions(pod: Pod) -> Pod:
    """Returns the pod without its choice of nodes, if a part of that is filled in later."""
    if not _has_expressions(pod):
        return pod
    return pod._replace(constraints=Constraints(tolerations=pod.constraints.tolerations))


def _has_expressions(pod: Pod) -> bool:
    """Returns whether an operator's template has a placeholder in its nodeName, selector or affinity."""
    if pod.built_in:
        return False
    own = pod.constraints
    return is_expression(" ".join([own.node_name, *(" ".join((r.key, *r.values)) for r in own.requirements)]))


def check_namespace_labels(context: PodContext) -> Iterator[Finding]:
    """Yields a finding for each rule or reservation whose namespaceSelector cannot be evaluated."""
    if context.undecided and (context.request or (context.claims and context.claims.absent)):
        why = f"is not applied: the labels of namespace {context.pod.namespace} are not known"
        for each in context.undecided:
            noun, rule = ("rule", each.name) if isinstance(each, Rule) else ("reservation", "")
            yield Finding("not-evaluated", context.pod.path, (f"{noun} {quote(each.name)} {why}",), rule)
