"""Holds what the server judges by. Background threads replace its parts, and a review reads each part once."""

import threading
import time
from collections.abc import Mapping

from webhook.clock import now, today
from webhook.cluster.fleet_watch import FleetWatch
from webhook.cluster.policy_store import PolicyStore
from webhook.cluster.registration import Registration
from webhook.engine.engine import Engine
from webhook.fleet.snapshot import Snapshot
from webhook.log import log
from webhook.policy.policy import Policy
from webhook.server.rollouts import may_have_older_replicas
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
        # The engines of past policies, each with the time when it was replaced. For a coming policy that is infinity.
        self.engines_in_grace: list[tuple[Engine, float]] = []
        self.certificate = ServingCertificate()
        self.watch: FleetWatch | None = None
        self.policy_store: PolicyStore | None = None
        self.registration: Registration | None = None
        self.installed_by_helm = False  # whether the policy's ConfigMap or the registration has shown that
        self.started = now()
        self.draining = False
        self.policy_valid = True
        self.policy_failures = 0
        self.worker_deaths = 0
        self.registration_in_step: bool | None = None  # None until the webhook configurations are listed

    def _build(self, policy: Policy) -> Engine:
        return Engine(policy.on(today()), self._snapshot)

    def keep_date(self) -> None:
        """Moves the engine on to today's date, if the policy has exceptions, since they end at midnight.

        A pod that was placed under one just before is still accepted. A review calls this, so it never waits for the
        lock.
        """
        engine = self.engine
        if engine.policy.exceptions and engine.policy.today != (day := today()) and self._lock.acquire(blocking=False):
            try:
                self.engines_in_grace = [*self.engines_in_grace[-2:], (self.engine, time.monotonic())]
                self.engine = Engine(self.engine.policy.on(day), self.engine.fleet)
            finally:
                self._lock.release()

    @property
    def namespaces(self) -> Mapping[str, Mapping[str, str]]:
        """Returns the labels of each namespace, by its name."""
        return self.watch.namespaces if self.watch else self.engine.fleet.snapshot.namespaces

    def may_write_warnings(self) -> bool:
        """Returns whether every replica that may validate a pod knows the annotation gpu-policy/warnings."""
        configurations = self.registration.configurations if self.registration else ()
        return not may_have_older_replicas(configurations, self.started, now())

    def why_not_ready(self) -> str:
        """Returns why this replica should get no reviews, or "" if it is ready."""
        if self.draining:
            return "shutting down"
        if self.watch and self._snapshot is None:
            return "the nodes and namespaces are not known yet"
        return self.why_not_trusted() if self.certificate.pair else "there is no trusted certificate yet"

    def why_not_trusted(self) -> str:
        """Returns why the API server would refuse our certificate, or "" if no reason is known."""
        bundles = self.registration.bundles if self.registration and self.certificate.pair else ()
        problem = next(filter(None, map(self.certificate.refused_by, bundles)), "")
        return f"the published caBundle does not trust the certificate: {problem}" if problem else ""

    def set_snapshot(self, snapshot: Snapshot) -> None:
        """Replaces the engine with one for this snapshot, and logs the fleet's new problems."""
        with self._lock:
            first, logged = self._snapshot is None, self.engine.fleet.unknown.problems
            self.engine = self.engine.with_snapshot(snapshot).prepare()
            self._snapshot = snapshot
        for problem in sorted({*self.engine.fleet.unknown.problems} - {*logged}):
            log("nodepool-unreadable", problem=problem)
        if first:
            autoscaler = self.engine.fleet.autoscaler
            log("fleet-known", nodes=len(snapshot.nodes), remembered=len(snapshot.remembered), autoscaler=autoscaler)

    def start_with(self, policy: Policy) -> None:
        """Puts the policy in force at once. It is for a worker that has answered no review yet."""
        if policy.revision != self.engine.policy.revision:
            self.engine = self._build(policy)

    def set_policy(self, policy: Policy) -> None:
        """Puts the policy in force. It blocks for ANNOUNCE_SECONDS first, in which only validation accepts it."""
        self.policy_valid = True
        if policy.revision == self.engine.policy.revision:
            return
        started, snapshot, coming = time.monotonic(), self._snapshot, self._build(policy).prepare()
        earlier = self.engines_in_grace[-2:]
        self.engines_in_grace = [*earlier, (coming, float("inf"))]
        time.sleep(max(0, started + ANNOUNCE_SECONDS - time.monotonic()))
        with self._lock:
            if snapshot is not self._snapshot:  # the fleet has changed meanwhile
                coming = self._build(policy).prepare()
            self.engine, self.engines_in_grace = coming, [*earlier, (self.engine, time.monotonic())]
        log("policy-loaded", revision=policy.revision, mode=policy.mode, rules=len(policy.rules))

    def reject_policy(self, error: Exception) -> None:
        """Counts and logs a policy that could not be loaded. The one in force stays."""
        self.policy_valid = False
        self.policy_failures += 1
        log("policy-not-loaded", "error", error=str(error), revision=self.engine.policy.revision)

    def forget_old_policies(self) -> None:
        """Drops the engines that were replaced LINGER_SECONDS ago or more."""
        self.engines_in_grace = [
            (engine, replaced)
            for engine, replaced in self.engines_in_grace
            if time.monotonic() - replaced < LINGER_SECONDS
        ]
