"""Finds reservations, exceptions and deadlines that do not do what they seem to."""

from collections.abc import Iterator

from webhook.kube.selectors import HOSTNAME, matches
from webhook.lint.problem import Problem, Subject
from webhook.text import listed, quote

# The labels that Kubernetes gives the pods of a Deployment and of a StatefulSet, and only those of a Job.
_SERVICES = ("pod-template-hash", "controller-revision-hash")
_JOBS = ("job-name", "batch.kubernetes.io/job-name", "controller-uid", "batch.kubernetes.io/controller-uid")


def check_exceptions(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each exception that has ended."""
    for index, exception in enumerate(subject.policy.exceptions):
        if subject.policy.has_ended(exception):
            rules, until = listed(map(quote, exception.source.rules)), exception.source.until
            lines = (f"the exception from {rules} ended on {until}", "Remove it, or give it a new date.")
            yield Problem("ended-exception", ("exceptions", index, "until"), lines)


def check_reservations(subject: Subject) -> Iterator[Problem]:
    """Yields problems for reservations that match no node or hinder Karpenter.

    It also yields one for each reservation or exception that any author can claim by labelling a pod.
    """
    fleet = subject.fleet
    for index, reservation in enumerate(subject.policy.reservations):
        name = quote(reservation.name)
        if subject.knows_cards and not fleet.index.meeting_all(reservation.nodes, certain=True) & fleet.gpu_nodes:
            lines = (f"reservation {name} matches no GPU node or pool", "Check its labels against the nodes'.")
            yield Problem("empty-reservation", ("reservations", index, "nodes"), lines)
        if fleet.launchable and any(requirement.key == HOSTNAME for requirement in reservation.nodes):
            lines = (
                f"reservation {name} puts host names into every other GPU pod, and Karpenter ignores such a pod",
                "Give the nodes a label, and reserve them by that.",
            )
            yield Problem("late-label", ("reservations", index, "nodes"), lines)
        if reservation.pod_selector and not (reservation.namespaces or reservation.namespace_selector):
            lines = (
                f"any author can become an owner of reservation {name}, by labelling a pod",
                "Name the owners' namespaces too.",
            )
            yield Problem("author-labels", ("reservations", index, "owners", "podSelector"), lines)
    for index, exception in enumerate(subject.policy.exceptions):
        if exception.pod_selector and not (exception.namespaces or exception.namespace_selector):
            lines = ("any author can have this exception, by labelling a pod", "Name its namespaces too.")
            yield Problem("author-labels", ("exceptions", index, "match", "podSelector"), lines)


def check_deadlines(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each maxRuntime that also stops the pods of Deployments or StatefulSets."""
    for rule in subject.policy.rules:
        if not rule.source.max_runtime:
            continue
        # Whatever else a service's pods are labelled with, these requirements decide.
        known = [r for r in rule.pod_selector if r.key in (*_SERVICES, *_JOBS)]
        if any(matches(known, {label: "?"}) for label in _SERVICES):
            lines = (
                f"rule {quote(rule.name)} gives the pods of a Deployment or StatefulSet a deadline too",
                "Each is stopped when it passes, and then replaced. To spare them, match only the pods of Jobs: "
                "podSelector: {matchExpressions: [{key: job-name, operator: Exists}]}.",
            )
            yield Problem("service-deadline", subject.field(rule, "maxRuntime"), lines)
