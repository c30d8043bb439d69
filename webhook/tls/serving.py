"""Holds the certificate that new connections are given. It can be replaced while the server runs."""

import contextlib
import functools
import ssl
import tempfile
import time
from pathlib import Path

from webhook.tls.certificates import Pair, certificates_in, checked_certificate, pem


def _context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context


@functools.lru_cache(16)
def _refusal(serving: ssl.SSLContext, bundle: bytes, _minute: float) -> str:
    """Returns why a client with this bundle would refuse the server's certificate, or "" if it would not.

    It makes a handshake in memory, so that chains and dates count as they do for the API server. `_minute` only makes
    the cached answer expire.
    """
    calling = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    calling.check_hostname = False
    calling.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, any certificate in the bundle is a root
    if not bundle:
        calling.load_default_certs()
    for authority in certificates_in(bundle):
        calling.load_verify_locations(cadata=pem(authority).decode())
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = calling.wrap_bio(to_client, to_server)
    server = serving.wrap_bio(to_server, to_client, server_side=True)
    try:
        for side in (client, server) * 3:
            with contextlib.suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except ssl.SSLCertVerificationError as error:
        return error.verify_message
    return ""


class ServingCertificate:
    """Holds the pair in use. The server's socket is given the context `listener`, which never changes."""

    def __init__(self) -> None:
        self.pair: Pair | None = None
        self.expiry = 0.0  # as a Unix time
        self._current = _context()
        # OpenSSL does not let a context change under running handshakes, so each one is handed over to the newest.
        self.listener = _context()
        self.listener.sni_callback = self._hand_over

    def _hand_over(self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object) -> None:
        connection.context = self._current

    def refused_by(self, bundle: bytes) -> str:
        """Returns why a client with this caBundle would refuse the certificate in use, or "" if it would not."""
        return _refusal(self._current, bundle, time.time() // 60)

    def use(self, pair: Pair) -> bool:
        """Starts to serve the pair, and returns whether it is new. A bad one raises ValueError, and changes nothing."""
        if pair == self.pair:
            return False
        certificate, context = checked_certificate(pair), _context()
        with tempfile.NamedTemporaryFile() as file:  # mode 0600; the ssl module reads keys from files only
            file.write(pair.key + b"\n" + pair.certificate)
            file.flush()
            try:
                context.load_cert_chain(Path(file.name))
            except ssl.SSLError as error:
                raise ValueError(f"OpenSSL refuses the pair: {error.reason}") from None
        self._current, self.pair, self.expiry = context, pair, certificate.not_valid_after_utc.timestamp()
        return True
