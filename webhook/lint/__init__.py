"""`lint` finds the mistakes in a policy that loads. Each check takes a Subject, yields problems, and is listed here."""

from webhook.files.document import Document
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import Snapshot
from webhook.lint import models, no_card, node_groups, nodes, placement, queues, rules, teams
from webhook.lint.overlap import Overlaps
from webhook.lint.problem import SEVERITIES, Problem, Subject
from webhook.policy.loader import compile_policy

CHECKS = (
    no_card.check_no_card,
    no_card.check_tainted_cards,
    rules.check_cancelled_rules,
    rules.check_unused_rules,
    rules.check_ruled_out_choices,
    rules.check_open_lists,
    rules.check_pod_selectors,
    rules.check_shadowed_settings,
    teams.check_exceptions,
    teams.check_reservations,
    teams.check_deadlines,
    models.check_absent_models,
    models.check_late_labels,
    models.check_karpenter_preferences,
    node_groups.check_empty_groups,
    nodes.check_gpu_nodes,
    nodes.check_labels,
    nodes.check_taints,
    nodes.check_unusable_nodes,
    queues.check_queue_flavors,
    placement.check_packing,
    placement.check_whole_cards,
    placement.check_runtime_class,
)


def lint(document: Document, snapshot: Snapshot | None, today: str = "") -> list[Problem]:
    """Returns the policy's problems, the gravest first and then by line. Without `today`, every exception has ended."""
    policy = compile_policy(document)
    policy = policy.on(today or policy.today)
    fleet = Fleet(snapshot, policy)
    overlaps = Overlaps(policy.rules, policy.exempt_namespaces(fleet.snapshot.own_namespace))
    subject = Subject(document, policy, fleet, overlaps)
    found = dict.fromkeys(problem for check in CHECKS for problem in check(subject))
    return sorted(found, key=lambda problem: (SEVERITIES.index(problem.severity), document.line_of(problem.field)))
