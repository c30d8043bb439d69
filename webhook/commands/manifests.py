"""Defines the command `gpu-policy manifests`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from pydantic import TypeAdapter, ValidationError

from webhook.cli.options import own_namespace_option, policy_option
from webhook.files.writer import dump_yaml
from webhook.kube.fields import Json
from webhook.policy.kube_schema import Key, ObjectName, Toleration, Value
from webhook.policy.loader import DEFAULT_POLICY, load_policy_text, parse_policy
from webhook.policy.policy import OWN_NAMESPACE
from webhook.text import quote


def _checked(kind: Any, parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Returns an option's type, which parses the text and validates it as `kind`.

    It is as strict as the API server, because an install that is refused halfway would block GPU pods.
    """

    def convert(text: str) -> Any:
        try:
            TypeAdapter(kind).validate_python(value := parse(text))
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return value

    return convert


def _label(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{quote(text)} is not like KEY=VALUE")
    return key, value


def _toleration(text: str) -> Json:
    """Returns the toleration for a taint, written as for `kubectl taint`. Without a value, it tolerates any."""
    taint, colon, effect = text.partition(":")
    key, equals, value = taint.partition("=")
    toleration = {"key": key, "value": value} if equals else {"key": key, "operator": "Exists"}
    if colon:
        toleration["effect"] = effect
    return toleration


@click.command("manifests")
@policy_option
@click.option("--image", metavar="IMAGE", help="The image built from the Dockerfile.")
@click.option(
    "--image-pull-secret",
    "pull_secrets",
    metavar="NAME",
    type=_checked(ObjectName, str),
    multiple=True,
    help="A Secret in our namespace to pull the image with. Repeatable.",
)
@click.option("--replicas", metavar="N", type=click.IntRange(1, 1000), help="How many replicas to run. Defaults to 2.")
@click.option(
    "--node-selector",
    metavar="KEY=VALUE",
    type=_checked(tuple[Key, Value], _label),
    multiple=True,
    help="A label that the replicas' nodes must have. Repeatable.",
)
@click.option(
    "--toleration",
    "tolerations",
    metavar="KEY[=VALUE][:EFFECT]",
    type=_checked(Toleration, _toleration),
    multiple=True,
    help="A taint that the replicas tolerate. Repeatable.",
)
@own_namespace_option
@click.option("--cert-manager", is_flag=True, help="Let cert-manager issue the certificates.")
@click.option(
    "--url", metavar="URL", help="Print only the webhook configurations, aimed at a server outside the cluster."
)
@click.option("--cert-dir", metavar="DIR", help="With --url: holds ca.crt. Defaults to certs/.")
def command(
    policy: str | None,
    image: str | None,
    pull_secrets: tuple[str, ...],
    replicas: int | None,
    node_selector: tuple[tuple[str, str], ...],
    tolerations: tuple[Json, ...],
    webhook_namespace: str | None,
    cert_manager: bool,
    url: str | None,
    cert_dir: str | None,
) -> None:
    """Print everything that an install needs.

    \b
    Examples:
      gpu-policy manifests --policy policy.yaml --image registry.example.com/gpu-policy:1 | kubectl apply -f -
      gpu-policy manifests --url https://127.0.0.1:8443 | kubectl apply -f -
    """
    # Imported here, so that `gpu-policy --help` does not load the Kubernetes client.
    from webhook.install.resources import Replicas, install
    from webhook.install.webhooks import url_client, webhook_configurations
    from webhook.tls.folder import read_bundle

    namespace = webhook_namespace or OWN_NAMESPACE
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise click.BadParameter("must be a namespace's name", param_hint="--webhook-namespace")
    if namespace == "default" or namespace.startswith("kube-"):
        raise click.BadParameter(
            "must be gpu-policy's own: the install restricts it, and an uninstall deletes it",
            param_hint="--webhook-namespace",
        )
    in_cluster = image or pull_secrets or replicas or node_selector or tolerations or cert_manager
    if (url and in_cluster) or (cert_dir and not url):
        raise click.UsageError(
            "give --url and --cert-dir for a server outside the cluster, or --image and the others for one in it"
        )
    if url and not re.fullmatch(r"https://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise click.BadParameter("must be like https://HOST:PORT", param_hint="--url")
    text = load_policy_text(policy) if policy else DEFAULT_POLICY
    loaded = parse_policy(text.encode(errors="replace"), policy or "built-in policy")
    if url:
        objects = webhook_configurations(loaded, namespace, url_client(url, read_bundle(Path(cert_dir or "certs"))))
    else:
        count = replicas or Replicas.count
        pods = Replicas(image or Replicas.image, count, pull_secrets, dict(node_selector), tolerations)
        objects = install(loaded, text, namespace, pods, cert_manager)
    click.echo(dump_yaml(objects), nl=False)
