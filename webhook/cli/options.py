"""Defines the options that many commands share, and loads the policy and the fleet that they name."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from webhook.cli.terminal import note
from webhook.clock import today
from webhook.files.reader import STDIN
from webhook.fleet.snapshot import Snapshot, load_snapshot
from webhook.policy.loader import load_policy, parse_policy
from webhook.policy.policy import OWN_NAMESPACE, Policy

if TYPE_CHECKING:
    from webhook.cluster.api import Api


def _not_empty(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """Returns the file's name, but refuses an empty one.

    An unset shell variable must not switch the policy or the fleet off.
    """
    if value == "":
        raise click.BadParameter("the file's name is empty")
    return value


def _policy_option(without: str) -> Callable[[Any], Any]:
    described = f"The policy, or Helm values or a ConfigMap with it. Without it: {without}."
    return click.option("--policy", metavar="FILE", callback=_not_empty, help=described)


policy_option = _policy_option("mode enforce, and no rules")
policy_in_force_option = _policy_option("the cluster's or the snapshot's; else mode enforce, and no rules")
namespace_option = click.option(
    "--namespace", "-n", metavar="NS", help="For objects that name none. Defaults to the context's, or to `default`."
)
kubeconfig_option = click.option("--kubeconfig", metavar="FILE", help="As for kubectl.")
context_option = click.option("--context", metavar="NAME", help="As for kubectl.")
own_namespace_option = click.option(
    "--webhook-namespace", metavar="NS", help=f"Where gpu-policy is installed. Defaults to {OWN_NAMESPACE}."
)


def output_option(*formats: str) -> Callable[[Any], Any]:
    """Returns an --output option that offers these formats. The first is the default."""
    return click.option("--output", "-o", type=click.Choice(formats), default=formats[0], show_default=True)


@dataclass
class FleetSource:
    """Says where a command learns the fleet from: a file, the cluster, or nowhere."""

    nodes: str | None
    cluster: bool
    kubeconfig: str | None
    context: str | None
    webhook_namespace: str | None
    ignored: Sequence[str] = ()  # the sources that `load` skips; `policy` sets them from ignoreSources

    @functools.cached_property
    def api(self) -> "Api":
        from webhook.cluster.api import Api  # slow to import, and most runs have no cluster

        return Api(self.kubeconfig, self.context)

    def load(self) -> Snapshot | None:
        """Returns the snapshot of the cluster or of the --nodes file, or None if neither was given."""
        if self.cluster:
            from webhook.cluster.reading import read_snapshot

            return read_snapshot(self.api, self.webhook_namespace or OWN_NAMESPACE, note, self.ignored)
        return self._file.without(self.ignored) if self._file else None

    @functools.cached_property
    def _file(self) -> Snapshot | None:
        snapshot = load_snapshot(self.nodes, self.ignored) if self.nodes else None
        if snapshot and self.webhook_namespace:
            snapshot.own_namespace = self.webhook_namespace
        return snapshot

    def policy(self, path: str | None) -> Policy:
        """Returns the policy as it stands today, and makes `load` skip the sources that it ignores.

        It is read from `path`. Without a path, it is the one that the cluster's webhook judges by or that the snapshot
        holds, and failing that the default.
        """
        installed = None
        if self.cluster and not path:
            from webhook.cluster.reading import read_installed_policy

            installed = read_installed_policy(self.api, self.webhook_namespace or OWN_NAMESPACE, warn=note)
        elif not path and self._file and self._file.policy_text:
            installed = parse_policy(self._file.policy_text.encode(errors="replace"), f"the policy in {self.nodes}")
        policy = installed or load_policy(path)
        self.ignored = policy.source.ignore_sources
        return policy.on(today())

    def default_to_cluster(self) -> None:
        """Chooses the cluster unless --nodes was given, for a command that is of no use without a fleet."""
        self.cluster = not self.nodes

    def namespace(self, given: str | None) -> str:
        """Returns the namespace for objects that name none: the given one, else the context's or `default`."""
        return given or (self.api.namespace if self.cluster else "default")


def fleet_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --nodes, --cluster and the options that go with them, and hands them to the command as `source`."""

    @click.option(
        "--nodes",
        metavar="FILE",
        callback=_not_empty,
        help="What `kubectl get nodes -o yaml` or `gpu-policy fleet -o yaml` prints.",
    )
    @click.option("--cluster", is_flag=True, help="Read the fleet from the cluster.")
    @kubeconfig_option
    @context_option
    @own_namespace_option
    @functools.wraps(command)
    def with_source(
        nodes: str | None,
        cluster: bool,
        kubeconfig: str | None,
        context: str | None,
        webhook_namespace: str | None,
        **rest: Any,
    ) -> Any:
        cluster = cluster or bool(kubeconfig or context)
        if nodes and cluster:
            raise click.UsageError("give --nodes or --cluster, not both")
        refuse_shared_stdin(nodes, *map(rest.get, ("policy", "pods", "volcano_config")), *rest.get("paths", ()))
        return command(source=FleetSource(nodes, cluster, kubeconfig, context, webhook_namespace), **rest)

    return with_source


def refuse_shared_stdin(*inputs: str | None) -> None:
    """Raises a usage error if more than one of the inputs is standard input, which can be read only once."""
    if inputs.count(STDIN) > 1:
        raise click.UsageError("only one input can be read from standard input")
