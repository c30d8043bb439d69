"""`gpu-policy manifests`."""

import io
import re
from pathlib import Path

import click

from webhook.cli.options import own_namespace_option, policy_option
from webhook.files.reader import decode, read_bytes
from webhook.files.writer import dump_yaml
from webhook.policy.loader import DEFAULT_POLICY, parse_policy
from webhook.policy.policy import OWN_NAMESPACE


@click.command("manifests")
@policy_option
@click.option("--image", metavar="IMAGE", help="The image built from the Dockerfile.")
@own_namespace_option
@click.option("--cert-manager", is_flag=True, help="Let cert-manager issue the certificates.")
@click.option(
    "--url", metavar="URL", help="Print only the webhook configurations, aimed at a server outside the cluster."
)
@click.option("--cert-dir", metavar="DIR", help="With --url: holds ca.crt. Defaults to certs/.")
def command(
    policy: str | None,
    image: str | None,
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
    from webhook.install.resources import DEFAULT_IMAGE, install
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
    if (url and (image or cert_manager)) or (cert_dir and not url):
        raise click.UsageError(
            "give --url and --cert-dir for a server outside the cluster, or --image and --cert-manager for one in it"
        )
    if url and not re.fullmatch(r"https://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise click.BadParameter("must be like https://HOST:PORT", param_hint="--url")
    data = read_bytes(policy) if policy else DEFAULT_POLICY.encode()
    loaded = parse_policy(data, policy or "built-in policy")
    if url:
        objects = webhook_configurations(loaded, namespace, url_client(url, read_bundle(Path(cert_dir or "certs"))))
    else:
        objects = install(loaded, decode(io.BytesIO(data)).read(), namespace, image or DEFAULT_IMAGE, cert_manager)
    click.echo(dump_yaml(objects), nl=False)
