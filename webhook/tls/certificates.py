"""Issues a CA and serving certificates, and checks a pair before it is used."""

import ipaddress
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

CA_LIFETIME = timedelta(days=5 * 365)
LIFETIME = timedelta(days=90)
CLOCK_SKEW = timedelta(minutes=10)


class Pair(NamedTuple):
    """Certificates and a private key, in PEM. The first certificate goes with the key."""

    certificate: bytes
    key: bytes

    def __repr__(self) -> str:
        return "Pair(...)"  # a key must never reach a log


def pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.PEM)


def certificates_in(bundle: bytes) -> list[x509.Certificate]:
    """Returns the certificates in a PEM bundle, or none if it cannot be parsed."""
    try:
        return x509.load_pem_x509_certificates(bundle)
    except (ValueError, x509.InvalidVersion):
        return []


def checked_certificate(pair: Pair) -> x509.Certificate:
    """Returns the pair's first certificate.

    Raises ValueError if the pair is half written, or its parts do not match.
    """
    certificates = certificates_in(pair.certificate)
    if not certificates or pair.certificate.count(b"-----BEGIN") != pair.certificate.count(b"-----END"):
        raise ValueError("the certificate is not complete PEM")
    try:
        key = serialization.load_pem_private_key(pair.key, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("the key is not complete, unencrypted PEM") from None
    if key.public_key() != certificates[0].public_key():
        raise ValueError("the key does not belong to the certificate")
    return certificates[0]


def is_issued_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def hosts_of(certificate: x509.Certificate) -> list[str]:
    """Returns the certificate's subject alternative names, such as DNS names and IP addresses."""
    names = (e.value for e in certificate.extensions if isinstance(e.value, x509.SubjectAlternativeName))
    return [str(name.value) for alternatives in names for name in alternatives]


def new_authority(now: datetime) -> Pair:
    """Returns a new self-signed CA."""
    key = ec.generate_private_key(ec.SECP256R1())
    # The name is unique, since two CAs are trusted during a rotation, and some verifiers pick one by name alone.
    name = _name(f"gpu-policy CA {x509.random_serial_number():x}"[:24])
    usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)  # signs certificates and CRLs
    builder = _builder(name, name, key, now, CA_LIFETIME)
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), True).add_extension(usage, True)
    return _pair(builder.sign(key, hashes.SHA256()), key)


def issue(authority: Pair, hosts: Sequence[str], now: datetime, lifetime: timedelta = LIFETIME) -> Pair:
    """Returns a new serving certificate for the hosts, signed by the CA. Raises ValueError for an unusable CA."""
    issuer, signing_key = checked_certificate(authority), serialization.load_pem_private_key(authority.key, None)
    if not isinstance(signing_key, ec.EllipticCurvePrivateKey):
        raise ValueError("the CA's key is not one that gpu-policy made")
    key = ec.generate_private_key(ec.SECP256R1())
    builder = (
        _builder(_name("gpu-policy"), issuer.subject, key, now, lifetime)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(x509.SubjectAlternativeName([_host(host) for host in dict.fromkeys(hosts)]), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), False)
    )
    return _pair(builder.sign(signing_key, hashes.SHA256()), key)


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, now: datetime, lifetime: timedelta
) -> x509.CertificateBuilder:
    """Returns a certificate builder with the fields that a CA and a serving certificate have in common."""
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(now - CLOCK_SKEW).not_valid_after(now + lifetime)
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)


def _pair(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> Pair:
    written = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Pair(pem(certificate), written)
