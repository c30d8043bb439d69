"""What the server judges by. Background threads replace its parts; a review reads each part once."""

import threading
import time
from collections.abc import Mapping

from webhook.clock import today
from webhook.cluster.fleet_watch import FleetWatch
from webhook.cluster.policy_store import PolicyStore
from webhook.cluster.registration import Registration
from webhook.engine.engine import Engine
from webhook.fleet.snapshot import Snapshot
from webhook.log import log
from webhook.policy.policy import Policy
from webhook.tls.serving import ServingCertificate

# A pod is mutated and then validated, perhaps by two replicas. So that a change of policy between the two does not
# refuse it, validation accepts a new policy's placement a little before mutation uses it, and the old one's after.
ANNOUNCE_SECONDS = 1.0
LINGER_SECONDS = 10.0


class State:
    def __init__(self, policy: Policy, snapshot: Snapshot | None, own_namespace: str) -> None:
        self._lock = threading.Lock()
        self._snapshot, self.own_namespace = snapshot, own_namespace
        self.engine = self._build(policy)
        self.neighbours: list[tuple[Engine, float]] = []  # of other policies, each with the time when it was left
        self.certificate = ServingCertificate()
        self.watch: FleetWatch | None = None
        self.policy_store: PolicyStore | None = None
        self.registration: Registration | None = None
        self.draining = False
        self.policy_valid = True
        self.policy_failures = 0
        self.worker_deaths = 0
        self.registration_in_step: bool | None = None

    def _build(self, policy: Policy) -> Engine:
        return Engine(policy.on(today()), self._snapshot)

    def keep_date(self) -> None:
        """An exception ends at midnight. A pod that was placed under it just before is still accepted."""
        engine = self.engine
        if engine.policy.exceptions and engine.policy.today != (day := today()) and self._lock.acquire(blocking=False):
            try:
                self.neighbours = [*self.neighbours[-2:], (self.engine, time.monotonic())]
                self.engine = Engine(self.engine.policy.on(day), self.engine.fleet)
            finally:
                self._lock.release()

    @property
    def namespaces(self) -> Mapping[str, Mapping[str, str]]:
        return self.watch.namespaces if self.watch else self.engine.fleet.snapshot.namespaces

    def why_not_ready(self) -> str:
        if self.draining:
            return "shutting down"
        if self.watch and self._snapshot is None:
            return "the nodes and namespaces are not known yet"
        return self.why_not_trusted() if self.certificate.pair else "there is no trusted certificate yet"

    def why_not_trusted(self) -> str:
        bundles = self.registration.bundles if self.registration and self.certificate.pair else ()
        problem = next(filter(None, map(self.certificate.refused_by, bundles)), "")
        return problem and f"the published caBundle does not trust the certificate: {problem}"

    def set_snapshot(self, snapshot: Snapshot) -> None:
        with self._lock:
            first, logged = self._snapshot is None, self.engine.fleet.unknown.problems
            self.engine = self.engine.with_snapshot(snapshot).prepare()
            self._snapshot = snapshot
        for problem in sorted({*self.engine.fleet.unknown.problems} - {*logged}):
            log("nodepool-unreadable", problem=problem)
        if first:
            log(
                "fleet-known",
                nodes=len(snapshot.nodes),
                remembered=len(snapshot.remembered),
                autoscaler=self.engine.fleet.autoscaler,
            )

    def start_with(self, policy: Policy) -> None:
        if policy.revision != self.engine.policy.revision:
            self.engine = self._build(policy)

    def set_policy(self, policy: Policy) -> None:
        """Blocks while the policy is announced."""
        self.policy_valid = True
        if policy.revision == self.engine.policy.revision:
            return
        started, snapshot, coming = time.monotonic(), self._snapshot, self._build(policy).prepare()
        earlier = self.neighbours[-2:]
        self.neighbours = [*earlier, (coming, float("inf"))]
        time.sleep(max(0, started + ANNOUNCE_SECONDS - time.monotonic()))
        with self._lock:
            coming = coming if snapshot is self._snapshot else self._build(policy).prepare()
            self.engine, self.neighbours = coming, [*earlier, (self.engine, time.monotonic())]
        log("policy-loaded", revision=policy.revision, mode=policy.mode, rules=len(policy.rules))

    def reject_policy(self, error: Exception) -> None:
        self.policy_valid = False
        self.policy_failures += 1
        log("policy-not-loaded", "error", error=str(error), revision=self.engine.policy.revision)

    def forget_old_policies(self) -> None:
        self.neighbours = [
            (engine, left) for engine, left in self.neighbours if time.monotonic() - left < LINGER_SECONDS
        ]
