"""Works out what a policy would change for the workloads and pods that exist."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from webhook.commands.audit.as_submitted import Record, read_record, readings
from webhook.commands.audit.reach import Reach, alternatives_of, differences, reach_of
from webhook.dra.products import Product, card_of
from webhook.engine.claims.card_limits import rule_limits
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.placement.allowed_cards import rule_filter
from webhook.engine.placement.whole_cards import sharing_of
from webhook.engine.rules import match_rules
from webhook.engine.verdict import Verdict, as_written
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.kube.fields import Json
from webhook.policy.policy import Policy
from webhook.running.owners import Ref
from webhook.running.usage import held_devices
from webhook.running.workloads import Owner, RunningPod
from webhook.text import counted, listed, printable, quote
from webhook.workloads.pod import Pod
from webhook.workloads.templates import Template
from webhook.workloads.workload import Workload

ChangeType = Literal["refused", "no-room", "forbidden-card", "moved", "warned", "admitted"]


class Change(NamedTuple):
    type: ChangeType
    lines: tuple[str, ...]
    code: str = ""
    pods: tuple[str, ...] = ()  # those on the forbidden card, or without room

    def to_json(self) -> Json:
        return {"type": self.type, "code": self.code or None, "message": "\n".join(self.lines), "pods": [*self.pods]}


class Outcome(NamedTuple):
    """All that would change for one owner: a workload, or a pod that has none."""

    owner: Ref
    pods: int
    changes: list[Change]
    at_fault_already: bool  # the baseline refuses it too, or forbids its card too

    @property
    def breaks(self) -> bool:
        """Returns whether the owner would be newly refused or left without room, or runs on a forbidden card."""
        return any(change.type in ("refused", "no-room", "forbidden-card") for change in self.changes)

    def to_json(self) -> Json:
        return {**self.owner.to_json(), "pods": self.pods, "changes": [change.to_json() for change in self.changes]}


@dataclass(slots=True)
class _Judged:
    """One pod spec under both policies. It keeps no verdict, because there may be tens of thousands."""

    findings: list[Change] = field(default_factory=list)
    moves: list[Change] = field(default_factory=list)
    refused_already: bool = False
    forbidden: tuple[tuple[str, NodeSet], ...] = ()  # each rule's name, with the nodes that it rules out
    forbidden_already: NodeSet = NO_NODES
    before: Reach | None = None
    after: Reach | None = None


class Auditor:
    """Compares the verdicts of a new policy with those of a baseline, or with what runs today."""

    def __init__(self, engine: Engine, baseline: Engine | None, namespaces: dict[str, dict[str, str]]) -> None:
        self._new, self._baseline, self._namespaces = engine, baseline, namespaces
        self._policies = [each.policy for each in (baseline, engine) if each]
        # Without a baseline, a workload that has no pod to compare with is compared with no rules at all.
        snapshot = engine.fleet.snapshot if engine.fleet.given else None
        self._old = baseline or Engine(_without_rules(engine.policy), snapshot)
        self._ruled_out = [(rule, engine.fleet.without_card(rule_filter(rule).accepts)) for rule in engine.policy.rules]
        shared = sharing_of(engine.fleet.offering, engine.fleet).shared
        self._ruled_out += [(rule, shared) for rule in engine.policy.rules if rule.source.whole_cards]
        self._held = held_devices(engine.fleet)
        self._pods: dict[Pod, _Judged] = {}
        self.unlabelled_namespaces: set[str] = set()  # where a namespaceSelector could not be evaluated

    def audit(self, ref: Ref, owner: Owner) -> Outcome:
        written = {template.path: template for workload in owner.workloads for template in workload.templates}
        templates = [self._compare(template, written=written.get(template.path)) for template in owner.templates]
        # New pods come from the templates, and from the pods that no template made.
        specs = templates + [self._pod(spec) for spec in dict.fromkeys(p.spec for p in owner.pods if not p.templated)]
        wholes = list(map(self._compare_whole, owner.workloads))
        changes = [change for judged in specs + wholes for change in judged.findings]
        on_forbidden, already = self._on_forbidden_cards(owner.pods, ref.namespace)
        if any(change.type == "refused" for change in changes):
            moving = []
        elif self._baseline or not owner.pods:
            moving = specs
        else:  # the pods show what holds today; those that are placed as their template would be do not move
            pods = map(self._pod, dict.fromkeys(pod.spec for pod in owner.pods))
            moving = [pod for pod in pods if not any(self._same(pod.before, t.after) for t in templates)]
        changes += [*on_forbidden, *(change for judged in moving for change in judged.moves)]
        already = already or any(judged.refused_already for judged in specs + wholes)
        return Outcome(ref, len(owner.pods), list(dict.fromkeys(changes)), already)

    def _judge(self, engine: Engine, template: Pod) -> Verdict:
        """Returns the engine's verdict, and remembers the namespace if its labels were needed but not known."""
        verdict = engine.judge_pod(template, self._namespaces.get(template.namespace))
        if verdict.lacks_namespace:
            self.unlabelled_namespaces.add(template.namespace)
        return verdict

    def _compare_whole(self, workload: Workload) -> _Judged:
        """Returns what changes in the findings about a workload as a whole, such as those about its gang or quota."""
        new = self._on_the_whole(self._new, workload)
        old = self._on_the_whole(self._baseline, workload) if self._baseline else Verdict([])
        # That the whole is no longer refused may only mean that one of its pods now is.
        changes = [change for change in self._findings(old, new) if change.type != "admitted" or self._passes(workload)]
        return _Judged(changes, refused_already=not old.allowed and not new.allowed)

    def _passes(self, workload: Workload) -> bool:
        """Returns whether the new policy admits the workload and all of its pods."""
        return all(verdict.allowed for verdict in self._new.judge_workload(workload, self._namespaces))

    def _on_the_whole(self, engine: Engine, workload: Workload) -> Verdict:
        """Returns a verdict with the workload's findings that no template has by itself."""
        labels, found = self._namespaces.get(workload.namespace), []
        for verdict in engine.judge_workload(workload, self._namespaces):
            if verdict.findings and verdict.template:
                own = {(f.code, f.field, f.lines[0]) for f in engine.judge(verdict.template, labels).findings}
                found += [f for f in verdict.findings if (f.code, f.field, f.lines[0]) not in own]
        return Verdict(found)

    def _pod(self, spec: Pod) -> _Judged:
        """Returns what changes for a running pod. Pods with equal specs are compared once."""
        if spec not in self._pods:
            self._pods[spec] = self._compare(self.as_submitted(spec), running=spec)
        return self._pods[spec]

    def as_submitted(self, pod: Pod) -> Pod:
        """Returns the running pod as its author most likely submitted it, without our additions."""
        record = read_record(pod)
        likely = list(readings(pod, record, self._policies)) if record.added and not pod.unread else [pod]
        best, best_likeness = likely[0], 0
        if len(likely) == 1:
            return best
        for reading in likely:
            likeness = self._likeness(reading, pod, record)
            if likeness == 2:
                return reading
            if likeness > best_likeness:
                best, best_likeness = reading, likeness
        return best

    def _likeness(self, submitted: Pod, pod: Pod, record: Record) -> int:
        """Returns how well the earlier policy turns `submitted` into the running pod: 0, 1 or 2.

        One point is for reaching the same nodes with the same settings, and one for the same requirements. So a reading
        scores 1 if only the words differ, as when the fleet has grown.
        """
        engine = self._baseline or self._new
        verdict = self._judge(engine, submitted)
        added = {addition.field for addition in verdict.mutation.additions} if verdict.mutation else set()
        made, there = reach_of(engine, submitted, verdict), reach_of(engine, pod, Verdict([]))
        if not (made and there) or (added ^ record.added) & {"nodeSelector", "affinity"}:
            return 0
        same_words = alternatives_of(made.constraints) == alternatives_of(there.constraints)
        return int(self._same(made, there)) + int(same_words)

    def _same(self, old: Reach | None, new: Reach | None) -> bool:
        """Returns whether both reaches are known and do not differ."""
        return bool(old and new and not any(differences(self._new.fleet, old, new)))

    def _compare(self, template: Pod, running: Pod | None = None, written: Template | None = None) -> _Judged:
        """Returns what changes for one pod spec.

        `running` is the pod as it runs, if the spec was taken from one. `written` is the template as its author wrote
        it.
        """
        new, judged = self._judge(self._new, template), _Judged()
        old = Verdict([]) if running and not self._baseline else self._judge(self._old, template)
        known = old if self._baseline else Verdict([])
        judged.findings = list(self._findings(*(Verdict(as_written(v.findings, written)) for v in (known, new))))
        judged.refused_already = not known.allowed and not new.allowed
        if new.context and running:
            judged.forbidden = tuple((rule, nodes) for rule, nodes in new.context.placement.ruled_out if rule)
            if known.context:
                judged.forbidden_already = known.context.placement.forbidden | known.context.placement.shared
        if old.allowed and new.allowed and (old.context or new.context or old.mutation or new.mutation):
            before = reach_of(self._old, running if running and not self._baseline else template, old)
            after = reach_of(self._new, template, new)
            if before and after:
                judged.moves = [Change("moved", (printable(w),)) for w in differences(self._new.fleet, before, after)]
            if not self._baseline:
                judged.before, judged.after = before, after
        return judged

    def _findings(self, old: Verdict, new: Verdict) -> Iterator[Change]:
        """Yields what is newly refused, newly admitted, or warned of where `enforce` would refuse."""
        if not new.allowed:
            if old.allowed:
                yield from (_change("refused", finding) for finding in new.findings if finding.severity == "error")
            return
        if not old.allowed:
            codes = [finding.code for finding in old.findings if finding.severity == "error"]
            yield Change("admitted", (f"the baseline refuses it [{codes[0]}]",), codes[0])
        said = {(finding.code, finding.field) for finding in old.findings if finding.severity != "error"}
        for finding in new.findings:  # only what the mode holds back, not every warning
            if finding.action(self._new.policy) == "deny" and (finding.code, finding.field) not in said:
                yield _change("warned", finding)

    def _on_forbidden_cards(self, pods: Iterable[RunningPod], namespace: str) -> tuple[list[Change], bool]:
        """Returns a change for each card and rule under which pods run on a newly forbidden card.

        The second value says whether some pod runs on a card that the baseline forbids too.
        """
        fleet, already = self._new.fleet, False
        found: dict[tuple[str, str], list[RunningPod]] = defaultdict(list)
        # Most pods run on a card that no rule of their namespace speaks against, and need no verdict for this.
        suspect = [nodes & fleet.live for rule, nodes in self._ruled_out if rule.covers_namespace(namespace)]
        for pod in pods:
            if self._held and (held := self._held.by_pod.get(Ref(namespace, "Pod", pod.name))):
                if forbidden := self._forbidden_device(self._new, pod.spec, held):
                    if self._baseline and self._forbidden_device(self._baseline, pod.spec, held):
                        already = True
                    else:
                        found[forbidden].append(pod)
                continue
            node = fleet.index.named(pod.node)
            if not any(node & nodes for nodes in suspect):
                continue
            judged = self._pod(pod.spec)
            if rule := next((rule for rule, nodes in judged.forbidden if nodes & node), None):
                if node & judged.forbidden_already:
                    already = True
                else:
                    found[fleet.first(node).card.title, rule].append(pod)
        changes = []
        for (card, rule), there in sorted(found.items()):
            there.sort(key=lambda pod: pod.name)
            lines = (
                f"{counted(len(there), 'pod')} on {card}, which rule {quote(rule)} rules out",
                listed((f"{pod.name} on {pod.node}" for pod in there), 3),
            )
            changes.append(Change("forbidden-card", tuple(map(printable, lines)), pods=tuple(p.name for p in there)))
        return changes, already

    def _forbidden_device(self, engine: Engine, pod: Pod, held: list[Product]) -> tuple[str, str] | None:
        """Returns the first of the held cards that a rule forbids, with that rule's name, or None.

        What a claim holds counts, since a node's labels name only one of its models.
        """
        rules = match_rules(engine.policy, pod, self._namespaces.get(pod.namespace)).enforced
        limits = [] if pod.namespace in engine.exempt else rule_limits(rules, engine.fleet)
        cards = [card_of(product, engine.policy.catalogue) for product in held]
        return next(((card.title, one.rule) for card in cards for one in limits if not one.accepts(card)), None)


def _without_rules(policy: Policy) -> Policy:
    """Returns the policy with no rules, no reservations and no guard on ordinary pods."""
    return replace(
        policy, rules=(), reservations=(), source=policy.source.model_copy(update={"guard_ordinary_pods": False})
    )


def _change(kind: ChangeType, finding: Finding) -> Change:
    return Change(kind, tuple(finding.render("")), finding.code)
