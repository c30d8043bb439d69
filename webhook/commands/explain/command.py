"""Defines the command `gpu-policy explain`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import click

from webhook.cli.columns import Cell, Painted, table
from webhook.cli.options import FleetSource, fleet_options, namespace_option, output_option, policy_in_force_option
from webhook.cli.pods_option import knows_allocation, load_allocation, load_engine, pods_option
from webhook.cli.reports.text import echo_errors, errors_json, finding_lines
from webhook.cli.results import Result
from webhook.cli.terminal import echo_json, echo_sections, note, progress, terminal_width, wrapped
from webhook.commands.audit.as_submitted import read_record
from webhook.commands.explain.binpack import Binpack, load_binpack
from webhook.commands.explain.live import Subjects, outcome, state_lines
from webhook.commands.explain.nodes import Distance, Explainer, Explanation, Shape
from webhook.commands.explain.whole import whole_of
from webhook.engine.additions import packing_obstacle
from webhook.engine.context import GpuPodContext
from webhook.engine.engine import Engine
from webhook.engine.queries.unseen_autoscaler import is_admitted_with_an_autoscaler
from webhook.engine.verdict import Verdict
from webhook.fleet.candidates import REMEMBERED
from webhook.fleet.filters.filter import Addition
from webhook.gpus.sharing import CARD_LIMITS
from webhook.kube.fields import dotted, text_at
from webhook.kube.quantity import format_short
from webhook.text import counted, listed, printable, quote

_MOST_RANKED = 10
_MOST_ROWS = 12
_NO_AUTOSCALER = (
    "No autoscaler was seen. If there is one that can add a node for this, the platform team can declare that node "
    "under pools in the policy, or set autoscaler: present."
)


@click.command("explain")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@policy_in_force_option
@fleet_options
@pods_option
@click.option("--volcano-config", metavar="FILE", help="Rank nodes by binpack: Volcano's configuration or ConfigMap.")
@click.option("--all-nodes", is_flag=True, help="Also show the nodes that lack such a GPU, or that are not chosen.")
@namespace_option
@output_option("text", "json")
def command(
    paths: tuple[str, ...],
    policy: str | None,
    source: FleetSource,
    pods: str | None,
    volcano_config: str | None,
    all_nodes: bool,
    namespace: str | None,
    output: str,
) -> None:
    """Show why a workload waits, the rules that match it, and where it fits.

    For each kind of node that matters it says what stops the pod, or whether there is room now. A PATH may also name
    an object of the cluster, as KIND/NAME. The output then opens with its state and cause, as `pending` gives them.

    \b
    Examples:
      gpu-policy explain job.yaml --policy policy.yaml --cluster
      gpu-policy explain statefulset/serve --namespace vision
      gpu-policy explain job.yaml --cluster --volcano-config volcano-scheduler.conf
    """
    binpack = _load_binpack(volcano_config) if volcano_config else None
    subjects, allocation = Subjects(paths, source, namespace, pods), None
    without = "room is not checked" + (" and nodes are scored as if empty" if binpack else "")
    if subjects.names:
        engine = load_engine(source, policy)
        census = subjects.read_live(engine)
        if source.cluster and not engine.fleet.given:
            raise SystemExit(subjects.explain_by_webhook(engine, output))
        if census and knows_allocation(source, pods, without):
            engine, allocation = census.engine(), census.allocation
    elif (engine := Engine(source.policy(policy), source.load())).fleet.given:
        allocation = load_allocation(source, pods, without)
    else:
        no_rules = "" if policy else " The cluster's policy is not applied either."
        note(f"no fleet is known, so no nodes are shown.{no_rules} Give --nodes or --cluster. [fit-unknown]")
    report = subjects.judge(engine)
    echo_errors(report.errors)
    explainer = Explainer(report.results[0].engine if report.results else engine, allocation, binpack)
    by_workload = [list(results) for _, results in groupby(report.results, lambda result: id(result.workload))]
    workloads = [(whole_of(each), map(explainer.explain, each)) for each in by_workload]
    if output == "json":
        results = [each.to_json() for _, parts in progress(workloads, "explaining") for each in parts]
        wholes = [whole.to_json() for whole, _ in workloads if whole.worth_showing]
        found = {"results": results, "workloads": wholes, "errors": errors_json(report.errors)}
        echo_json(subjects.pending_json() | found)
    elif report.results or subjects.names:
        sections: list[Iterable[str]] = [subjects.opening()]
        for whole, parts in progress(workloads, "explaining"):
            sections.append(_fitted(whole.lines()))
            sections += (list(_fitted(_lines(each, explainer, engine, binpack, all_nodes))) for each in parts)
        echo_sections(sections)
    elif not report.errors:
        note("the input has no pod spec")
    raise SystemExit(report.exit_status())


def _fitted(lines: Iterable[str]) -> Iterator[str]:
    """Yields the lines, broken to fit the terminal."""
    return (part for line in lines for part in wrapped(line))


def _load_binpack(path: str) -> Binpack | None:
    """Returns binpack's weights, or None if the plugin is off. It notes the arguments that Volcano ignores."""
    binpack = load_binpack(path)
    for key in binpack.ignored:
        is_resource = key.startswith("binpack.resources.")
        why = "binpack.resources does not list it" if is_resource else "binpack has none of that name"
        note(f"Volcano ignores the argument {quote(key)}: {why}")
    if not binpack.weight:
        note(f"binpack is off in {printable(path)}, so nodes are not ranked")
    return binpack if binpack.weight else None


def _lines(
    explanation: Explanation, explainer: Explainer, engine: Engine, binpack: Binpack | None, all_nodes: bool
) -> Iterator[str]:
    """Yields the text for one pod spec: its verdict, needs, rules, findings, state, nodes and ranking."""
    result = explanation.result
    template = result.template
    path = "" if template.is_pod else f", {dotted(template.path)}"
    yield f"{printable(template.title)}{path}: {outcome(result)}"
    amounts = sorted(explanation.amounts.items(), key=lambda item: ("/" not in item[0], item[0]))
    if asked := ", ".join(f"{format_short(amount)} {name}" for name, amount in amounts if name not in CARD_LIMITS):
        yield printable(f"  It needs {asked}.")
    yield from (f"  {printable(line)}" for line in _rules(result, engine))
    sections = [list(finding_lines(result))]
    if not result.verdict.allowed and is_admitted_with_an_autoscaler(result.engine, result.workload):
        sections.append([_NO_AUTOSCALER])
    sections.append(list(state_lines(result.document)))
    if shapes := explainer.shapes(explanation):
        sections.append(list(_node_lines(shapes, all_nodes)))
    if binpack:
        sections.append(list(_ranking(explanation, binpack, engine)))
    for section in filter(None, sections):
        yield ""
        yield from (f"  {line}" for line in section)


def _rules(result: Result, engine: Engine) -> Iterator[str]:
    """Yields each rule that matches the pod with what it adds, or else the reason why none applies."""
    template, verdict = result.template, result.verdict
    if verdict.context is None:
        if template.namespace in engine.exempt:
            yield f"Namespace {template.namespace} is exempt, so nothing is checked or added."
        elif template.owned:
            yield "A controller made it, so it is not judged again. Explain its owner, or one of its pods."
        elif verdict.mutation and verdict.mutation.additions:
            yield from _additions("It asks for no GPU, and guardOrdinaryPods", "adds", verdict, "")
        elif not verdict.findings:
            yield "It asks for no GPU, so no rule applies and nothing is added."
        return
    yield from _additions("The policy and its own annotations", "add", verdict, "")
    applied = read_record(verdict.context.pod).rules
    for rule in verdict.context.rules:
        nothing = "the pod already has what it adds" if rule.name in applied else "adds nothing"
        subject = f"Rule {quote(rule.name)} matches" + ("" if rule.mode == "enforce" else f" in {rule.mode} mode")
        yield from list(_additions(f"{subject}, and", "adds", verdict, rule.name)) or [f"{subject}, and {nothing}."]
    is_to_pack = any(rule.source.pack for rule in verdict.context.placement.rules)
    if is_to_pack and verdict.mutation and (obstacle := packing_obstacle(verdict.context, verdict.mutation)):
        yield f"It is not packed, because {obstacle}."
    if not verdict.context.rules:
        yield "No rule matches."
    yield from _team_lines(verdict.context)


def _additions(subject: str, verb: str, verdict: Verdict, rule: str) -> Iterator[str]:
    """Yields a heading and what the named rule adds, or nothing if it adds nothing.

    An empty `rule` stands for the additions that come from no rule.
    """
    additions = verdict.mutation.additions if verdict.mutation else []
    if added := [_describe(addition, verdict) for addition in additions if rule in (addition.rules or ("",))]:
        yield f"{subject} {verb if verdict.allowed else 'would add'}:"
        yield from (f"  {line}" for line in added)


def _describe(addition: Addition, verdict: Verdict) -> str:
    """Returns the addition in words, and says so if the pod's annotations had a part in it.

    One selector carries out both what the author asks for and what the rules permit.
    """
    pod = verdict.context
    asks = pod and (pod.annotations.models or pod.annotations.excluded or pod.annotations.min_memory)
    if pod and asks and addition.rules and any(step.clause == addition.value for step in pod.placement.cards):
        return f"{addition.describe()} (with the pod's annotations)"
    return addition.describe()


def _node_lines(shapes: list[Shape], all_nodes: bool) -> Iterator[str]:
    """Yields the table of nodes. Unless all are asked for, it has only those that come nearest to taking the pod."""
    nearest = max(min(shape.distance for shape in shapes), Distance.CHOSEN)
    shown = shapes if all_nodes else [shape for shape in shapes if shape.distance <= nearest][:_MOST_ROWS]
    width = terminal_width()
    yield from table(("NODES", "GPUS", "FITS", "ROOM NOW", "WHAT STOPS IT"), _rows(shown), width and width - 2)
    if hidden := sum(len(shape.nodes) for shape in shapes) - sum(len(shape.nodes) for shape in shown):
        yield f"--all-nodes shows {hidden:,} more."


def _rows(shapes: list[Shape]) -> Iterator[Sequence[Cell]]:
    for shape in shapes:
        names = listed((node.name for node in shape.nodes), 2)
        if shape.stops:
            yield [names, shape.offers, Painted("no", "red"), "", shape.stops[0]]
            yield from (["", "", "", "", stop] for stop in shape.stops[1:])
        elif shape.nodes[0].candidate.origin is REMEMBERED:
            yield [names, shape.offers, Painted("no", "red"), "", "it has left the cluster"]
        else:
            yield [names, shape.offers, Painted("yes", "green"), _room(shape), ""]


def _room(shape: Shape) -> Cell:
    """Returns the cell for the column ROOM NOW, which is empty where that is not known."""
    best = shape.nodes[0]
    if best.room is None:
        return ""
    if not best.room:
        return Painted(f"no: {shape.busy}", "yellow")
    with_room = sum(node.room is True for node in shape.nodes)
    return "yes" if with_room == len(shape.nodes) else f"on {with_room:,} of {len(shape.nodes):,}"


def _ranking(explanation: Explanation, binpack: Binpack, engine: Engine) -> Iterator[str]:
    """Yields the nodes with room in the order of binpack's score, and the reasons why Volcano may choose otherwise."""
    ranked = [node for node in explanation.nodes if node.score is not None and node.room is not False]
    if not ranked:
        if explanation.nodes:
            yield "No node has room, so binpack has none to rank."
        return
    yield from table(("NODE", ">BINPACK SCORE"), ([node.name, f"{node.score:,.2f}"] for node in ranked[:_MOST_RANKED]))
    if len(ranked) > _MOST_RANKED:
        yield f"and {counted(len(ranked) - _MOST_RANKED, 'more node')}"
    best = [node.name for node in ranked if node.score == ranked[0].score]
    names = printable(listed(best, 4))
    yield f"Binpack alone is a tie between {names}." if len(best) > 1 else f"Binpack prefers {names}."
    yield "Other plugins, such as nodeorder, also score, so Volcano may choose another node."
    for name in filter(engine.policy.resources.get, explanation.amounts):
        if name not in binpack.weights:
            yield printable(f"{name} does not count, because binpack.resources does not list it.")
    template, mutation = explanation.result.template, explanation.result.verdict.mutation
    added = mutation.fields if mutation else {}
    scheduler = added.get("schedulerName") or text_at(template.spec, "schedulerName")
    if template.built_in and scheduler in ("", "default-scheduler"):
        yield "This pod goes to the default scheduler. To send it to Volcano, set its schedulerName."


def _team_lines(context: GpuPodContext) -> Iterator[str]:
    """Yields the exceptions and reservations that apply to the pod."""
    for exception in context.exceptions:
        rules, until = listed(map(quote, exception.source.rules)), exception.source.until
        if context.policy.has_ended(exception):
            yield f"Its exception from {rules} ended on {until}."
        else:
            yield f"An exception lifts {rules} until {until}: {exception.source.reason}"
    if context.owns:
        yield f"It may use the nodes that are reserved for {listed(quote(each.name) for each in context.owns)}."
