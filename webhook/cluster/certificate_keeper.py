"""Looks after the certificate Secret that the replicas share, and publishes its CA."""

import base64
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from webhook.cluster.api import Api, ApiError
from webhook.cluster.reading import NAMESPACES
from webhook.cluster.registration import Registration
from webhook.cluster.watch import ObjectWatch, run_for_ever
from webhook.log import Condition, log
from webhook.tls.certificates import Pair, certificates_in, checked_certificate, is_issued_by
from webhook.tls.rotation import next_data, serving_pair
from webhook.tls.serving import ServingCertificate

# How long every API server is given to act on a new caBundle, before we serve from the CA that it adds.
TRUST_SECONDS = 5


class CertificateKeeper:
    """Renews the Secret on a thread of its own, and hands its pair to `serving` once it is trusted."""

    def __init__(self, api: Api, namespace: str, name: str, hosts: Sequence[str], serving: ServingCertificate) -> None:
        self._hosts, self._serving = hosts, serving
        self._wake = threading.Event()
        self._secret = ObjectWatch(api, f"{NAMESPACES}/{namespace}/secrets", name, self._wake.set)
        self.registration = Registration(api, self._wake.set)
        self._trouble = Condition("certificate-not-saved")
        self._waiting: tuple[Pair, float] | None = None  # a pair, and since when its CA has been published

    def start(self) -> None:
        self._secret.start()
        run_for_ever("certificates", self._step)

    def _step(self) -> None:
        """Waits for a change or for some time, and then reconciles. A failure is tried again after a second."""
        self._wake.wait(0.5 if self._waiting else 10)
        self._wake.clear()
        if self._secret.listed and self.registration.listed:
            try:
                self._reconcile()
            except (ApiError, ValueError) as error:
                self._trouble.failed(error)
                time.sleep(1)
                self._wake.set()
            else:
                self._trouble.cleared()

    def _reconcile(self) -> None:
        """Writes the Secret if a change is due. Otherwise it publishes the Secret's CA and adopts its pair."""
        seen, bundles = self._secret.object, self.registration.bundles
        data = {key: base64.b64decode(value) for key, value in ((seen or {}).get("data") or {}).items()}
        wanted = next_data(data, self._hosts, b"\n".join(sorted(bundles)), datetime.now(UTC))
        if wanted != data:
            # A replica serves what the watch brings, never what it wrote. So the loser of a race adopts the winner's.
            encoded = {key: base64.b64encode(value).decode() for key, value in wanted.items()}
            try:
                if self._secret.save(seen, {"data": encoded}):
                    log("certificate-issued", newCA=wanted["ca.key"] != data.get("ca.key"))
                return
            except ApiError:
                if not self._serving.pair and data:  # a pair that is due for renewal is better than none
                    self._serving.use(serving_pair(data))
                raise
        if data.get("ca.crt") and self.registration.publish(data["ca.crt"]):
            log("ca-bundle-published")
        self._adopt(serving_pair(data), data.get("ca.crt", b""), bundles)

    def _adopt(self, pair: Pair, ours: bytes, bundles: set[bytes]) -> None:
        """Starts to serve the pair once every published bundle trusts it. `ours` is the Secret's own bundle.

        While the CA is being rotated, it waits for TRUST_SECONDS more.
        """
        if pair == self._serving.pair:
            return
        certificate, trusted = checked_certificate(pair), certificates_in(ours)
        if not all(any(is_issued_by(certificate, ca) for ca in certificates_in(bundle)) for bundle in bundles):
            self._waiting = None
            return
        if not self._waiting or self._waiting[0] != pair:
            self._waiting = pair, time.monotonic()
        rotating = bool(bundles) and len(trusted) > 1
        if not rotating or time.monotonic() - self._waiting[1] > TRUST_SECONDS:
            self._serving.use(pair)
            self._waiting = None
            log("certificate-loaded", expires=self._serving.expiry)
