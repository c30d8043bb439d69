"""Reports a pod that is not parsed: it is past a limit, or a field has the wrong type."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import AnyPod
from webhook.policy.policy import Policy, Rule
from webhook.workloads.pod import Pod, Unread
from webhook.workloads.pod_limits import MOST_CARD_NAMES, past

_LATER = "so this template is not judged; its pods are when they are made"


def within_limits(spec: Pod, policy: Policy) -> Pod:
    """Adds the one limit that depends on the policy: each name of a card has to be looked up."""
    if not spec.size and sum([len(r.values) for term in spec.constraints.terms or () for r in term]) < MOST_CARD_NAMES:
        return spec
    on_models = {r for r in spec.constraints.requirements if r.key in policy.catalogue.labels}
    values = set().union(*(r.values for r in on_models))
    values.update(name for name in spec.requests if (resource := policy.resources.get(name)) and not resource.mistyped)
    if problem := past(max(len(values), len(on_models)), MOST_CARD_NAMES, "different ways to name a card"):
        return spec._replace(unread=Unread(spec.path, problem, True, ()))
    return spec


def check_unread(pod: AnyPod) -> Iterator[Finding]:
    """An ordinary pod is never ours to refuse."""
    unread, resources = pod.spec.unread, pod.policy.resources
    if unread and unread.too_complex:
        if pod.request or any(map(resources.get, unread.resources)):
            yield too_complex(pod, f"has {unread.problem}")
    elif unread:
        written = unread.resources[0].lower()
        if not any(mark in written for mark in ("gpu", "nvidia.com/", "habana.ai/", *resources.site_names)):
            return
        if pod.spec.built_in:
            yield Finding("invalid-field", unread.field, (unread.problem,))
        else:
            yield Finding("not-evaluated", unread.field, (f"{unread.problem}, {_LATER}",))


def too_complex(pod: AnyPod, problem: str) -> Finding:
    if not pod.spec.is_pod:
        return Finding("not-evaluated", pod.spec.path, (f"{problem}, {_LATER}",))
    # Such a pod is not placed, so it takes the mode of any enforced rule that it would otherwise get round.
    rule = next(
        (rule.name for rule in (*pod.rules, *pod.undecided) if isinstance(rule, Rule) and rule.mode == "enforce"), ""
    )
    fix = "Make it smaller. One expression can list many values, in place of a term for each."
    return Finding("too-complex", pod.spec.path, (problem, fix), rule)
