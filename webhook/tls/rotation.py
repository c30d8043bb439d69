"""Works out what the certificate Secret should hold next. It keeps no state, so any replica may take the step."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from webhook.tls.certificates import (
    CA_LIFETIME,
    CLOCK_SKEW,
    LIFETIME,
    Pair,
    certificates_in,
    checked_certificate,
    hosts_of,
    is_issued_by,
    issue,
    new_authority,
    pem,
)

VERSION = b"1"
# How long an old CA stays trusted. Replicas leave it within seconds.
OVERLAP = timedelta(hours=1)
_MOST_OLD = 20  # old CAs in the bundle, which would otherwise grow if the Secret is deleted again and again

# The Secret's data. ca.crt holds every trusted CA, the signing one first, and ca.key is that one's key.
Data = Mapping[str, bytes]


def serving_pair(data: Data) -> Pair:
    return Pair(data.get("tls.crt", b""), data.get("tls.key", b""))


def next_data(data: Data, hosts: Sequence[str], published: bytes, now: datetime) -> Data:
    """Returns what the Secret should hold, which is `data` itself while nothing is due.

    `published` is the bundle that the API server trusts now.
    """
    if data.get("version", VERSION) != VERSION:
        return data  # a later release looks after it
    authority = Pair(data.get("ca.crt", b""), data.get("ca.key", b""))
    try:
        signer = checked_certificate(authority)
        if signer.not_valid_after_utc - now < CA_LIFETIME / 5:
            raise ValueError("the CA is due for rotation")
        if not _is_current(serving_pair(data), authority, hosts, now):
            # Another replica may have been given more names, and must not have to put them back.
            kept = [host for old in certificates_in(data.get("tls.crt", b""))[:1] for host in hosts_of(old)]
            return _with_pair(data, issue(authority, [*hosts, *kept], now))
    except ValueError:
        # Whatever is trusted now stays trusted, since replicas are still serving from it.
        authority = new_authority(now)
        old = dict.fromkeys(certificates_in(data.get("ca.crt", b"")) + certificates_in(published))
        bundle = authority.certificate + b"".join([pem(ca) for ca in old if ca.not_valid_after_utc > now][:_MOST_OLD])
        return _with_pair({**data, "ca.crt": bundle, "ca.key": authority.key}, issue(authority, hosts, now))
    # The old CAs are dropped once the new one is published and has had time to take over.
    settled = now - signer.not_valid_before_utc > OVERLAP + CLOCK_SKEW and signer in certificates_in(published)
    return {**data, "ca.crt": pem(signer)} if settled and data["ca.crt"] != pem(signer) else data


def _is_current(pair: Pair, authority: Pair, hosts: Sequence[str], now: datetime) -> bool:
    """Returns whether the pair is from this CA, names all the hosts, and has over a third of its lifetime left."""
    try:
        certificate = checked_certificate(pair)
    except ValueError:
        return False
    return (
        certificate.not_valid_after_utc - now > LIFETIME / 3
        and set(hosts) <= set(hosts_of(certificate))
        and is_issued_by(certificate, checked_certificate(authority))
    )


def _with_pair(data: Data, pair: Pair) -> Data:
    """Returns the Secret's data with this certificate and key for serving."""
    return {**data, "version": VERSION, "tls.crt": pair.certificate, "tls.key": pair.key}
