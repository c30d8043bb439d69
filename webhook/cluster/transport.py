"""Connects to the API server by kubectl's rules for TLS and proxies, which are Go's and not Python's."""

import os
import ssl
from typing import Any
from urllib.parse import unquote

import urllib3
from kubernetes.client import rest
from urllib3.util import Url, create_urllib3_context, parse_url

_LOOPBACK = "localhost,127.0.0.0/8,::1"


def connection_pool(settings: Any) -> urllib3.PoolManager:
    """Returns a pool of connections to the server in `settings`, which is the Kubernetes client's Configuration."""
    tls = _tls(settings)
    options: dict[str, Any] = {"ssl_context": tls, "server_hostname": settings.tls_server_name, "maxsize": 64}
    address = settings.proxy or proxy_from_environment(settings.host)
    if not address:
        return urllib3.PoolManager(**options)
    proxy = _parse_proxy(address)
    bare, account = proxy._replace(auth=None), unquote(proxy.auth or "")
    if proxy.scheme in ("http", "https"):
        headers = urllib3.make_headers(proxy_basic_auth=account or None)
        return urllib3.ProxyManager(bare.url, proxy_headers=headers, proxy_ssl_context=tls, **options)
    from urllib3.contrib.socks import SOCKSProxyManager  # imported late, since few users need it

    user, _, password = account.partition(":")
    # With socks5h, the proxy resolves the server's name, which may be known only on its side.
    return SOCKSProxyManager(bare._replace(scheme="socks5h").url, user or None, password or None, **options)


def proxy_from_environment(server: str) -> str:
    """Returns the proxy that the environment sets for this server, or "" if there is none.

    ALL_PROXY and the desktop's settings do not count.
    """
    if rest.should_bypass_proxies(server, f"{_LOOPBACK},{_variable('no_proxy')}"):
        return ""
    return _variable(f"{parse_url(server).scheme}_proxy")


def _variable(name: str) -> str:
    """Returns the environment variable of this name in upper case, or else in lower case, or else ""."""
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _parse_proxy(address: str) -> Url:
    """Returns the proxy's URL, or raises ValueError. The error leaves the address out, since it may hold a password."""
    try:
        proxy = parse_url(address if "://" in address else f"http://{address}")
    except ValueError:
        raise ValueError("the proxy's address is not a URL") from None
    if proxy.scheme not in ("http", "https", "socks5", "socks5h"):
        raise ValueError(f"the proxy's scheme is {proxy.scheme}, but must be http, https or socks5")
    return proxy


def _tls(settings: Any) -> ssl.SSLContext:
    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE)
    # Go trusts a CA that is not a root, and one without the extensions on which Python insists since 3.13.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    if settings.ssl_ca_cert:
        context.load_verify_locations(settings.ssl_ca_cert)
    else:
        context.load_default_certs()
    if settings.cert_file:
        context.load_cert_chain(settings.cert_file, settings.key_file)
    return context
