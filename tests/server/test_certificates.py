from datetime import UTC, datetime, timedelta

import pytest

from tests.builders import cli
from webhook.tls.certificates import certificates_in, checked_certificate, hosts_of, is_issued_by, issue, new_authority
from webhook.tls.rotation import next_data, serving_pair
from webhook.tls.serving import ServingCertificate

NOW = datetime(2030, 1, 1, tzinfo=UTC)
HOSTS = ["gpu-policy.gpu-policy.svc"]
FIRST = next_data({}, HOSTS, b"", NOW)


def after(data, **time):
    return next_data(data, HOSTS, data["ca.crt"], NOW + timedelta(**time))


def test_a_bundle_trusts_what_a_client_would():
    now, serving = datetime.now(UTC), ServingCertificate()
    ours, other = new_authority(now - timedelta(days=100)), new_authority(now)
    serving.use(pair := issue(ours, HOSTS, now))
    trusting = [ours.certificate, other.certificate + ours.certificate, pair.certificate]
    assert [serving.refused_by(bundle) for bundle in trusting] == ["", "", ""]
    assert all(serving.refused_by(bundle) for bundle in (other.certificate, b"", b"not PEM"))
    serving.use(issue(ours, HOSTS, now - timedelta(days=91)))
    assert "expired" in serving.refused_by(ours.certificate)


def test_the_secret_has_a_version_and_the_usual_keys():
    assert FIRST.keys() == {"version", "ca.crt", "ca.key", "tls.crt", "tls.key"}
    assert FIRST["version"] == b"1"


def test_a_certificate_is_renewed_with_30_days_left_under_the_same_ca():
    assert after(FIRST, days=59) is FIRST
    renewed = after(FIRST, days=61)
    assert renewed["ca.crt"] == FIRST["ca.crt"]
    assert checked_certificate(serving_pair(renewed)).not_valid_after_utc == NOW + timedelta(days=151)


def test_a_ca_is_rotated_with_a_year_left_and_the_old_one_is_trusted_for_an_hour():
    rotated = after(FIRST, days=4 * 365 + 1)
    new, old = certificates_in(rotated["ca.crt"])
    assert [old] == certificates_in(FIRST["ca.crt"])
    assert is_issued_by(checked_certificate(serving_pair(rotated)), new)
    assert after(rotated, days=4 * 365 + 1, minutes=59) is rotated
    assert certificates_in(after(rotated, days=4 * 365 + 1, minutes=61)["ca.crt"]) == [new]
    # Not while the API server has yet to trust the new one.
    assert next_data(rotated, HOSTS, FIRST["ca.crt"], NOW + timedelta(days=4 * 365 + 2)) is rotated


@pytest.mark.parametrize("key", ["ca.crt", "ca.key", "tls.crt", "tls.key"])
def test_a_damaged_secret_is_mended_without_dropping_what_is_trusted(key):
    mended = next_data({**FIRST, key: b"damaged"}, HOSTS, FIRST["ca.crt"], NOW)
    trusted = certificates_in(mended["ca.crt"])
    assert is_issued_by(checked_certificate(serving_pair(mended)), trusted[0])
    assert certificates_in(FIRST["ca.crt"])[0] in trusted
    assert after(mended, seconds=1) is mended


def test_replicas_with_different_names_do_not_take_turns():
    both = next_data(FIRST, ["127.0.0.1"], FIRST["ca.crt"], NOW)
    assert set(hosts_of(checked_certificate(serving_pair(both)))) == {"127.0.0.1", *HOSTS}
    assert after(both, seconds=1) is both


def test_a_secret_of_a_later_version_is_left_alone():
    later = {"version": b"2"}
    assert next_data(later, HOSTS, b"", NOW) is later


def test_certs_writes_private_keys_and_renews_under_the_same_ca(tmp_path):
    assert cli("certs", "--cert-dir", tmp_path, "--host", "a.example.com", "127.0.0.1").exit_code == 0
    authority, first = ((tmp_path / name).read_bytes() for name in ("ca.crt", "tls.crt"))
    assert hosts_of(certificates_in(first)[0]) == ["a.example.com", "127.0.0.1"]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("*.key")} == {0o600}
    cli("certs", "--cert-dir", tmp_path)
    assert (tmp_path / "ca.crt").read_bytes() == authority
    assert (tmp_path / "tls.crt").read_bytes() != first
    assert cli("certs", "--cert-dir", tmp_path, "--host", "https://a:1").exit_code == 2
