"""The certificate that new connections are given. It can be replaced while the server runs."""

import ssl
import tempfile
from pathlib import Path

from webhook.tls.certificates import Pair, checked


def _context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context


class ServingCertificate:
    def __init__(self) -> None:
        self.pair: Pair | None = None
        self.expiry = 0.0
        self._current = _context()
        # OpenSSL does not let a context change under running handshakes, so each one is handed over to the newest.
        self.listener = _context()
        self.listener.sni_callback = self._hand_over

    def _hand_over(self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object) -> None:
        connection.context = self._current

    def use(self, pair: Pair) -> bool:
        """Returns whether the pair is new. Raises ValueError for a bad one, and keeps the last good."""
        if pair == self.pair:
            return False
        certificate, context = checked(pair), _context()
        with tempfile.NamedTemporaryFile() as file:  # mode 0600; the ssl module reads keys from files only
            file.write(pair.key + b"\n" + pair.certificate)
            file.flush()
            try:
                context.load_cert_chain(Path(file.name))
            except ssl.SSLError as error:
                raise ValueError(f"OpenSSL refuses the pair: {error.reason}") from None
        self._current, self.pair, self.expiry = context, pair, certificate.not_valid_after_utc.timestamp()
        return True
