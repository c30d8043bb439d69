"""Defines the command `gpu-policy certs`."""

import ipaddress
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from webhook.text import printable, quote

_DNS_NAME = re.compile(r"(\*\.)?[a-z0-9_]([-a-z0-9_.]{0,251}[a-z0-9])?", re.IGNORECASE | re.ASCII)


def _checked_hosts(_context: click.Context, _option: click.Parameter, hosts: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the hosts, with IP addresses in their standard form. Refuses what is no DNS name or address."""
    found = []
    for host in hosts:
        try:
            found.append(str(ipaddress.ip_address(host)))
        except ValueError:
            if not _DNS_NAME.fullmatch(host):
                raise click.BadParameter(
                    f"{quote(host)} is not a DNS name or an IP address; leave out any scheme and port"
                ) from None
            found.append(host)
    return tuple(found)


def host_option(help_text: str) -> Callable[[Any], Any]:
    return click.option("--host", "hosts", metavar="NAME", multiple=True, callback=_checked_hosts, help=help_text)


@click.command("certs")
@click.option("--cert-dir", metavar="DIR", default="certs", show_default=True)
@host_option("A DNS name or IP address by which the API server reaches the webhook. Defaults to loopback.")
@click.argument("more_hosts", metavar="[NAME]...", nargs=-1, callback=_checked_hosts)
def command(cert_dir: str, hosts: tuple[str, ...], more_hosts: tuple[str, ...]) -> None:
    """Make certificates for a webhook outside the cluster.

    Writes ca.crt, tls.crt and tls.key. Run again, it renews the pair under the same CA, whose key it keeps in ca.key.

    \b
    Example:
      gpu-policy certs --host webhook.example.com 192.0.2.7
    """
    from webhook.tls.folder import write_folder

    names = hosts + more_hosts or ("localhost", "127.0.0.1", "::1")
    authority = "a new CA" if write_folder(Path(cert_dir), names) else "the CA that was there"
    click.echo(f"{printable(cert_dir)}: wrote a certificate for {', '.join(names)}, signed by {authority}")
