"""Defines the command `gpu-policy serve`."""

import os
import socket
from pathlib import Path

import click

from webhook.cli.options import FleetSource, fleet_options, policy_option
from webhook.commands.certs import host_option
from webhook.files.document import InputError
from webhook.files.reader import STDIN
from webhook.policy.loader import load_policy
from webhook.policy.policy import OWN_NAMESPACE


@click.command("serve")
@policy_option
@fleet_options
@click.option(
    "--bind", metavar="HOST:PORT", default="127.0.0.1:8443", show_default=True, help=":PORT is every address."
)
@click.option("--metrics-bind", metavar="HOST:PORT", help="Also serve /healthz, /readyz and /metrics over plain HTTP.")
@click.option("--cert-dir", metavar="DIR", help="Holds tls.crt and tls.key. Defaults to certs/.")
@click.option("--policy-from-cluster", is_flag=True, help="Follow the policy in the ConfigMap gpu-policy.")
@click.option("--certs-from-cluster", is_flag=True, help="Keep a CA and a certificate in a Secret, and publish the CA.")
@host_option("A name for that certificate, beside the Service's.")
@click.option(
    "--drain-seconds", type=click.IntRange(0, 300), default=3, show_default=True, help="Go on serving after SIGTERM."
)
def command(
    policy: str | None,
    source: FleetSource,
    bind: str,
    metrics_bind: str | None,
    cert_dir: str | None,
    policy_from_cluster: bool,
    certs_from_cluster: bool,
    hosts: tuple[str, ...],
    drain_seconds: int,
) -> None:
    """Run the admission webhook.

    In a pod it watches that pod's cluster. Elsewhere it watches one only if told to.

    \b
    Example:
      gpu-policy certs --host 127.0.0.1
      gpu-policy serve --policy policy.yaml --kubeconfig ~/.kube/config
    """
    # Imported here, so that `gpu-policy --help` does not load the server.
    from webhook.cluster.reading import fetch_policy
    from webhook.server.run import Settings, run
    from webhook.server.state import State
    from webhook.tls.folder import read_pair

    needs_cluster = policy_from_cluster or certs_from_cluster
    if (policy and policy_from_cluster) or (cert_dir and certs_from_cluster) or (source.nodes and needs_cluster):
        raise click.UsageError(
            "a --...-from-cluster flag replaces --policy or --cert-dir, and does not go with --nodes"
        )
    if hosts and not certs_from_cluster:
        raise click.UsageError("--host goes with --certs-from-cluster")
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not source.nodes
    api = source.api if source.cluster or needs_cluster or in_pod else None
    snapshot = None if api else source.load()
    namespace = source.webhook_namespace or (snapshot.own_namespace if snapshot else OWN_NAMESPACE)
    loaded = fetch_policy(api, namespace).policy if api and policy_from_cluster else load_policy(policy)
    state = State(loaded, snapshot, namespace)
    folder = None if certs_from_cluster else Path(cert_dir or "certs")
    if folder:
        try:
            state.certificate.use(read_pair(folder))
        except ValueError as error:
            raise InputError(str(folder), None, str(error)) from None
    followed = policy if policy and policy != STDIN and Path(policy).is_file() else None  # a pipe reads only once
    metrics_listener = _listen(metrics_bind, "--metrics-bind") if metrics_bind else None
    listener = _listen(bind, "--bind")
    run(state, Settings(listener, metrics_listener, api, followed, policy_from_cluster, folder, hosts, drain_seconds))


def _listen(address: str, flag: str) -> socket.socket:
    """Returns a socket that listens on HOST:PORT. With no host, it takes both IPv4 and IPv6 where it can."""
    host, colon, port = address.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and int(port) < 2**16):
        raise click.BadParameter("must be HOST:PORT, such as 127.0.0.1:8443", param_hint=flag)
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), int(port)), family=family, backlog=2048, dualstack_ipv6=both)
    except (OSError, TypeError) as error:
        raise InputError(address, None, f"cannot be listened on: {getattr(error, 'strerror', error)}") from None
