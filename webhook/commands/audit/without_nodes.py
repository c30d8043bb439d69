"""Works out what would break if some nodes, and the groups that would replace them, were gone for good."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from webhook.autoscalers.node_group import NodeGroup, NodeTemplate
from webhook.commands.audit.changes import Change, Outcome
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.queries.as_stored import OF_SPARE_PODS, obstacles_in, unowned
from webhook.engine.verdict import Verdict
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.kube.selectors import Term, matches
from webhook.policy.policy import Policy
from webhook.running.groups import Members, Usable, exhausted_groups, members_by_group
from webhook.running.owners import Ref
from webhook.running.room import Room, needs_of
from webhook.running.usage import Allocation
from webhook.running.workloads import Owner, RunningPod
from webhook.text import counted, listed, printable
from webhook.workloads.pod import Pod
from webhook.workloads.workload import Workload


class _Displaced(NamedTuple):
    """A running pod that loses its node, and where its successor could go."""

    owner: Ref
    pod: RunningPod
    needs: dict[str, int]
    nodes: NodeSet


class Removal:
    """Compares the fleet with and without the selected nodes.

    On both sides the known groups are taken to be all that there are. Otherwise an autoscaler would make every loss
    a doubt, and nothing would be said to break.
    """

    def __init__(self, engine: Engine, selector: Term, namespaces: Mapping[str, Mapping[str, str]]) -> None:
        fleet, snapshot, policy = engine.fleet, engine.fleet.snapshot, _with_complete_pools(engine.policy)
        self._namespaces = namespaces
        selected = fleet.index.meeting_all(selector, certain=True) & fleet.live
        self.nodes = {candidate.node.name for candidate in fleet.candidates_in(selected)}
        members = {(group.kind, group.name): each.nodes for group, each in members_by_group(fleet).items()}

        def stays(group: NodeGroup, template: NodeTemplate) -> bool:
            own = members[group.kind, group.name]
            labels = {**template.node.labels, **dict([group.node_label] if group.node_label else [])}
            return not (matches(selector, labels) or (own and own <= selected))

        self.groups = [f"{g.kind} {g.name}" for g in fleet.node_groups if not all(stays(g, t) for t in g.templates)]
        nodes = {name: node for name, node in snapshot.nodes.items() if name not in self.nodes}
        seen = [s for s in snapshot.remembered if not (s.node.name in self.nodes or matches(selector, s.node.labels))]
        self._before = Engine(policy, snapshot)
        self._after = Engine(policy, Fleet(replace(snapshot, nodes=nodes, remembered=seen), policy, stays))
        self._usable = {engine: Usable(engine.fleet) for engine in (self._before, self._after)}
        self.moved = 0  # the displaced pods for which there is room

    def audit(
        self, owners: Iterable[tuple[Ref, Owner]], allocation: Allocation, submitted: Callable[[Pod], Pod]
    ) -> list[Outcome]:
        """Returns what breaks for each owner. `submitted` gives a running pod as its author would submit it again."""
        outcomes: dict[Ref, Outcome] = {}
        displaced: list[_Displaced] = []
        for ref, owner in owners:
            bare = map(submitted, dict.fromkeys(pod.spec for pod in owner.pods if not pod.templated))
            subjects: list[Workload | Pod] = [*owner.workloads, *bare]
            outcome = outcomes[ref] = Outcome(ref, len(owner.pods), [], False)
            # A DaemonSet follows its nodes.
            if ref.kind == "DaemonSet" or any(any(self._refusals(self._before, each)) for each in subjects):
                continue
            refusals = (finding for each in subjects for finding in self._refusals(self._after, each))
            outcome.changes.extend(dict.fromkeys(Change("refused", tuple(f.render("")), f.code) for f in refusals))
            if not outcome.changes:
                displaced += self._displaced(ref, owner, submitted)
        for ref, pods in self._without_room(displaced, allocation).items():
            lines = (
                f"{counted(len(pods), 'running pod')} would find no room on the nodes that are left",
                listed((f"{pod.name} on {pod.node}" for pod in pods), 3),
            )
            names = tuple(pod.name for pod in pods)
            outcomes[ref].changes.append(Change("no-room", tuple(map(printable, lines)), pods=names))
        return list(outcomes.values())

    def _verdicts(self, engine: Engine, subject: Workload | Pod) -> list[Verdict]:
        if isinstance(subject, Workload):
            return engine.judge_workload(unowned(subject), self._namespaces)
        return [engine.judge_pod(subject, self._namespaces.get(subject.namespace))]

    def _refusals(self, engine: Engine, subject: Workload | Pod) -> Iterator[Finding]:
        """Yields why the pods could not run in this engine's fleet, whatever the mode and the policy's `checks`."""
        for verdict in self._verdicts(engine, subject):
            certain = [f for f in obstacles_in(verdict.findings) if f.code not in (*OF_SPARE_PODS, "missing-object")]
            if found := certain or [finding for finding in verdict.findings if finding.severity == "error"]:
                yield from found
            elif verdict.context and verdict.fit and not self._candidates(engine, verdict):
                # The engine gives the benefit of the doubt, as to a workload that is scaled to zero.
                yield Finding("never-fits", verdict.context.pod.path, ("no node that is left would take it",))

    def _candidates(self, engine: Engine, verdict: Verdict) -> NodeSet:
        """Returns the nodes and templates that may take the pod. A node that has left already is not counted on."""
        if not verdict.fit or verdict.fit.verdict == "never":
            return NO_NODES
        return self._usable[engine].of(verdict.fit) - engine.fleet.remembered

    def _displaced(self, ref: Ref, owner: Owner, submitted: Callable[[Pod], Pod]) -> Iterator[_Displaced]:
        """Yields the owner's GPU pods that run on the selected nodes."""
        for pod in owner.pods:
            if pod.node in self.nodes:
                (verdict,) = self._verdicts(self._after, submitted(pod.spec))
                if verdict.context:
                    yield _Displaced(ref, pod, needs_of(verdict.context), self._candidates(self._after, verdict))

    def _without_room(self, displaced: list[_Displaced], allocation: Allocation) -> dict[Ref, list[RunningPod]]:
        """Returns the pods, by owner, for which no place is found beside those that stay.

        Those with the fewest choices go first, and then the largest. Each takes the first node with room. A group
        that is below its limits counts as room for all.
        """
        fleet, left = self._after.fleet, defaultdict[Ref, list[RunningPod]](list)
        # The sizes that an autoscaler reports still count the nodes that are to go.
        members = {group: Members(nodes, len(nodes)) for group, (nodes, _) in members_by_group(fleet).items()}
        room, growing = Room(fleet, allocation), fleet.index.partial - NodeSet.of(exhausted_groups(fleet, members))
        taken: dict[int, Counter[str]] = defaultdict(Counter)
        full: dict[tuple[tuple[str, int], ...], NodeSet] = defaultdict(NodeSet)  # by needs, so none is tried twice

        def takes(position: int, needs: dict[str, int]) -> bool:
            node = fleet.candidates[position]
            if all(room.free(node, name) - taken[position][name] >= amount for name, amount in needs.items()):
                taken[position].update(needs)
                return True
            full[tuple(needs.items())] |= NodeSet.of([position])
            return False

        for each in sorted(displaced, key=lambda each: (len(each.nodes), [-n for n in each.needs.values()])):
            roomy = room.with_free(each.nodes & room.available, each.needs) - full[tuple(each.needs.items())]
            if each.nodes & growing or any(takes(position, each.needs) for position in roomy):
                self.moved += 1
            else:
                left[each.owner].append(each.pod)
        return left


def _with_complete_pools(policy: Policy) -> Policy:
    return replace(policy, source=policy.source.model_copy(update={"pools_complete": True}))
