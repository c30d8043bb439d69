"""Defines the command `gpu-policy can-i`."""

from collections.abc import Iterator
from typing import Any

import click

from webhook.cli.columns import table
from webhook.cli.options import context_option, kubeconfig_option, output_option
from webhook.cli.terminal import echo_json, echo_sections
from webhook.kube.fields import Json
from webhook.text import counted, listed, printable, quote
from webhook.workloads.metadata import MODELS

_MODES = {"warn": " (only warns)", "audit": " (only logged)"}


def _labels(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair[1:]]:
        raise click.BadParameter(f"{quote(wrong[0])} is not KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


@click.command("can-i")
@click.option("--namespace", "-n", metavar="NS", help="Defaults to the context's.")
@click.option(
    "--label", "-l", "labels", metavar="KEY=VALUE", multiple=True, callback=_labels, help="For pods with this label."
)
@kubeconfig_option
@context_option
@output_option("text", "json")
def command(
    namespace: str | None, labels: dict[str, str], kubeconfig: str | None, context: str | None, output: str
) -> None:
    """Show the cards and limits that hold in a namespace.

    It asks the installed webhook by a dry run. So it needs only the right to create pods there, and stores nothing.

    \b
    Example:
      kubectl gpu-policy can-i --namespace train
    """
    from webhook.cluster.api import Api  # slow to import, and --help imports every command
    from webhook.cluster.asking import ask

    api = Api(kubeconfig, context)
    namespace, question = namespace or api.namespace, {"ask": "can-i", "labels": labels}
    allowance = ask(api, namespace, question)
    while start := allowance.pop("next", 0):  # the answer comes in pages, so that it keeps no other review waiting
        more = ask(api, namespace, {**question, "start": start})
        allowance = {**more, "models": allowance["models"] + more["models"]}
    if output == "json":
        echo_json(allowance)
    else:
        echo_sections([_models(allowance), map(printable, _limits(allowance)), map(printable, _remarks(allowance))])


def _models(allowance: Json) -> Iterator[str]:
    """Yields the table of the cards that the namespace may use."""
    namespace = printable(allowance["namespace"])
    if not allowance["models"]:
        yield f"No card that is known is open to namespace {namespace}."
        return
    yield f"In namespace {namespace} you can use:\n"
    yield from table(("MODEL", ">MEMORY", "ASK FOR", "LARGEST POD", "NOTE"), map(_row, allowance["models"]))


def _row(offer: Json) -> list[str]:
    most, unit = offer["largestPod"], offer["unit"]
    largest = "?"
    if most is not None:
        largest = counted(most, unit[:-1]) if unit.endswith("s") else f"{most:,} {unit}"
    notes = [f"only with {MODELS}: {offer['model']}"] if offer["mustBeNamed"] else []
    if not offer["live"]:
        notes.append("no such node is up" if offer["fit"] == "fits" else "no node offers it now")
    notes += [f"warned of as {code}" for code in offer["warnings"]]
    memory = f"{offer['memoryGB']:g}GB" if offer["memoryGB"] else "?"
    ask_for = offer["resource"] or f"a claim of class {offer['deviceClass']}"
    return [offer["title"], memory, ask_for, largest, "; ".join(notes)]


def _limits(allowance: Json) -> Iterator[str]:
    """Yields the limits that each rule states, under the rule's name."""
    for rule in allowance["rules"]:
        if stated := {key: value for key, value in rule.items() if key not in ("name", "mode")}:
            yield f"Rule {quote(rule['name'])}{_MODES.get(rule['mode'], '')}:"
            yield from (f"  {key}: {_words(value)}" for key, value in stated.items())


def _words(value: Any) -> str:
    """Returns the value of a rule's field as text. A list or a mapping is joined by commas."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        value = [f"{amount} {name}" for name, amount in value.items()]
    return (", ".join(value) or "none") if isinstance(value, list) else str(value)


def _remarks(allowance: Json) -> Iterator[str]:
    """Yields what else holds in the namespace: exceptions, reservations, notes and where to get help."""
    for exception in allowance["exceptions"]:
        rules = listed(map(quote, exception["rules"]))
        yield f"An exception lifts {rules} through {exception['until']}: {exception['reason']}"
    if reserved := allowance["reservations"]:
        yield f"You may use the nodes that are reserved for {listed(map(quote, reserved))}."
    if allowance["guardOrdinaryPods"]:
        yield f"Pods that ask for no GPU must keep off GPU nodes{_MODES.get(allowance['mode'], '')}."
    yield from allowance["notes"]
    if allowance["help"]:
        yield allowance["help"]
