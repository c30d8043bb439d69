"""Certificates in a folder: ca.crt, tls.crt and tls.key."""

import os
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from webhook.files.document import InputError
from webhook.tls.certificates import Pair, certificates_in, checked, issue, new_authority

# Nothing renews these, so they last longer than the ones in a cluster.
_LIFETIME = timedelta(days=365)


def write_folder(folder: Path, hosts: Sequence[str]) -> bool:
    """Keeps the folder's CA if it can, so that a registration stays valid. Returns whether it made a new one."""
    now = datetime.now(UTC)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            authority = Pair((folder / "ca.crt").read_bytes(), (folder / "ca.key").read_bytes())
            if checked(authority).not_valid_after_utc < now + _LIFETIME:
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
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".")  # readable by its owner alone from the start
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
    Path(name).chmod(mode)
    Path(name).replace(path)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        advice = f"Make it with `gpu-policy certs --cert-dir {path.parent} --host HOST`"
        raise InputError(str(path), None, f"cannot be read: {error.strerror}. {advice}") from None


def read_pair(folder: Path) -> Pair:
    return Pair(_read(folder / "tls.crt"), _read(folder / "tls.key"))


def read_bundle(folder: Path) -> bytes:
    bundle = _read(folder / "ca.crt")
    if not certificates_in(bundle) or b"PRIVATE KEY" in bundle:
        raise InputError(str(folder / "ca.crt"), None, "must hold certificates in PEM, and nothing else")
    return bundle
