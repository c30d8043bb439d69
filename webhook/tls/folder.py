"""Writes and reads the certificates in a folder: ca.crt, ca.key, tls.crt and tls.key."""

import os
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from webhook.files.document import InputError
from webhook.tls.certificates import Pair, certificates_in, checked_certificate, issue, new_authority

# Nothing renews these, so they last longer than the ones in a cluster.
_LIFETIME = timedelta(days=365)


def write_folder(folder: Path, hosts: Sequence[str]) -> bool:
    """Writes a new serving certificate for the hosts, and returns whether it had to make a new CA too.

    The folder's CA is kept if it can be, so that a registration stays valid.
    """
    now = datetime.now(UTC)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            authority = Pair((folder / "ca.crt").read_bytes(), (folder / "ca.key").read_bytes())
            if checked_certificate(authority).not_valid_after_utc < now + _LIFETIME:
                raise ValueError("the CA would expire first")
            pair, fresh = issue(authority, hosts, now, _LIFETIME), False
        except (FileNotFoundError, ValueError):
            authority = new_authority(now)
            pair, fresh = issue(authority, hosts, now, _LIFETIME), True
        files = {
            "ca.crt": authority.certificate,
            "ca.key": authority.key,
            "tls.key": pair.key,
            "tls.crt": pair.certificate,
        }
        for name, content in files.items():
            _replace(folder / name, content, 0o600 if name.endswith(".key") else 0o644)
    except OSError as error:
        raise InputError(str(folder), None, f"cannot be written: {error.strerror}") from None
    return fresh


def _replace(path: Path, content: bytes, mode: int) -> None:
    """Replaces the file in one step, so that no reader sees half of it."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".")  # readable by its owner alone from the start
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
    Path(name).chmod(mode)
    Path(name).replace(path)


def _read(path: Path) -> bytes:
    """Returns the file's content, or raises an InputError that says how to make the file."""
    try:
        return path.read_bytes()
    except OSError as error:
        advice = f"Make it with `gpu-policy certs --cert-dir {path.parent} --host HOST`"
        raise InputError(str(path), None, f"cannot be read: {error.strerror}. {advice}") from None


def read_pair(folder: Path) -> Pair:
    """Returns the serving certificate and its key, unchecked."""
    return Pair(_read(folder / "tls.crt"), _read(folder / "tls.key"))


def read_bundle(folder: Path) -> bytes:
    """Returns the content of ca.crt. Raises InputError if it has no certificate, or has a private key."""
    bundle = _read(folder / "ca.crt")
    if not certificates_in(bundle) or b"PRIVATE KEY" in bundle:
        raise InputError(str(folder / "ca.crt"), None, "must hold certificates in PEM, and nothing else")
    return bundle
