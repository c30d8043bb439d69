"""What may stand between a client and the API server, on loopback."""

import base64
import contextlib
import http.client
import select
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from socketserver import StreamRequestHandler, ThreadingTCPServer
from types import SimpleNamespace

import orjson
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def bare_certificate(path, issuer=None, host=None):
    """As old tools made them, without key identifiers or key usage. Without a host it is a CA."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    made = SimpleNamespace(path=path, key=key, name=x509.Name.from_rfc4514_string(f"CN={path.stem}"))
    issuer, day = issuer or made, timedelta(days=1)
    builder = x509.CertificateBuilder(issuer.name, made.name, key.public_key(), 1, now - day, now + day)
    extension = x509.SubjectAlternativeName([x509.DNSName(host)]) if host else x509.BasicConstraints(True, None)
    certificate = builder.add_extension(extension, critical=False).sign(issuer.key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return made


@contextlib.contextmanager
def _serving(handler, certificate=None, **state):
    with ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, daemon_threads=True, port=server.server_address[1], seen=[])
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.path)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def gateway(plane, certificate):
    """Ends TLS and passes on a SelfSubjectReview, after giving each (status, Retry-After) in its `refusals` once."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))  # kubectl's is protobuf
            self.server.seen.append(self.path)
            status, pause = self.server.refusals.pop(0) if self.server.refusals else (201, None)
            answer = plane.api.call("POST", self.path, {}) if status == 201 else {"message": "busy"}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            if pause is not None:
                self.send_header("Retry-After", pause)
            self.end_headers()
            self.wfile.write(orjson.dumps(answer))

        def log_message(self, *_):
            pass

    return _serving(Handler, certificate, refusals=[])


def tunnel(port, scheme, certificate=None):
    """A proxy that leads only to one port. `seen` has the host and the account of each connection."""

    class Handler(StreamRequestHandler):
        def handle(self):
            self.server.seen.append(self._socks() if scheme == "socks5" else self._connect())
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
                other = {far: self.connection, self.connection: far}
                while ready := select.select(list(other), [], [], 30)[0]:
                    if not (data := ready[0].recv(2**16)):
                        return
                    other[ready[0]].sendall(data)

        def _connect(self):
            host = self.rfile.readline().split()[1].decode().rpartition(":")[0]
            headers = http.client.parse_headers(self.rfile)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return host, base64.b64decode(headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()

        def _socks(self):
            read, account = self.rfile.read, ""
            method = max(read(read(2)[1]))
            self.wfile.write(bytes([5, method]))
            if method:
                account = f"{read(read(2)[1]).decode()}:{read(read(1)[0]).decode()}"
                self.wfile.write(b"\1\0")
            host = read(read(1)[0]).decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4))
            read(2)
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            return host, account

    return _serving(Handler, certificate)
