"""Finds rules that leave a Kueue queue with no flavor that its pods may use."""

from collections.abc import Iterator
from functools import cache

from webhook.engine.placement.allowed_cards import rule_filter
from webhook.engine.workload.flavors import Barred, barred_by
from webhook.lint.problem import Problem, Subject
from webhook.policy.policy import Rule
from webhook.sources.queues import CLUSTER_QUEUES, FLAVORS, LOCAL_QUEUES
from webhook.text import listed, quote


def check_queue_flavors(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each ClusterQueue whose GPU flavors are all barred to a namespace that uses it.

    A rule with a podSelector closes the queue only to some pods, so it is left out.
    """
    fleet, policy, snapshot = subject.fleet, subject.policy, subject.fleet.snapshot
    flavors, exempt = snapshot.objects(FLAVORS), policy.exempt_namespaces(snapshot.own_namespace)
    restricting = [rule for rule in policy.rules if rule.restricts_cards and not rule.pod_selector]

    @cache
    def barred(flavor: str, rules: tuple[Rule, ...]) -> Barred | None:
        return barred_by(fleet, flavors[flavor], [(r, rule_filter(r)) for r in rules]) if flavor in flavors else None

    users: dict[tuple[str, tuple[Rule, ...]], list[str]] = {}
    for local_queue, (name, _) in sorted(snapshot.objects(LOCAL_QUEUES).items()):
        namespace = local_queue.partition("/")[0]
        rules = tuple(rule for rule in restricting if rule.applies(namespace, snapshot.namespaces.get(namespace), {}))
        if rules and namespace not in exempt and name in snapshot.objects(CLUSTER_QUEUES):
            users.setdefault((name, rules), []).append(local_queue)
    for (name, rules), local_queues in users.items():
        quotas = snapshot.objects(CLUSTER_QUEUES)[name].quotas
        with_gpus = dict.fromkeys(flavor for flavor, resource in quotas if policy.resources.get(resource))
        closed = {flavor: found for flavor in with_gpus if (found := barred(flavor, rules))}
        if closed and len(closed) == len(with_gpus):
            culprits = list(dict.fromkeys(rule for found in closed.values() for rule in found.rules))
            names = " and ".join(quote(rule.name) for rule in culprits)
            lines = (
                f"ClusterQueue {name} has no flavor that rule {names} permits",
                f"Its flavors: {listed(f'{flavor} ({found.cards})' for flavor, found in closed.items())}.",
                f"No GPU workload can run through LocalQueue {listed(local_queues, 3)}.",
                "Give the queue a flavor with a permitted card, or widen the rule.",
            )
            certain = all(found.certain for found in closed.values())
            yield Problem("no-flavor", subject.field(culprits[0]), lines, "error" if certain else "warning")
