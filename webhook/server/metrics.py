"""Keeps the Prometheus metrics.

Label values come from our code, the policy or the nodes. The only exception is a bounded set of namespaces.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.admission.request import Request
from webhook.cluster.source_watch import STATES
from webhook.engine.findings import Finding
from webhook.fleet.fleet import Fleet
from webhook.gpus.sharing.time_slicing import replicas
from webhook.kube.quantity import ONE
from webhook.policy.codes import CODES
from webhook.policy.policy import Policy
from webhook.server.state import State
from webhook.text import shorten

WEBHOOKS = ("mutate", "validate")
_RESULTS = ("allowed", "patched", "denied", "invalid", "error")
MOST_NAMESPACE_SERIES = 2_000
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5)


class Metrics:
    def __init__(self, state: State) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = prometheus.CollectorRegistry()
        reviews = prometheus.Counter(
            "gpu_policy_reviews", "Reviews, by result.", ["webhook", "result"], registry=registry
        )
        duration = prometheus.Histogram(
            "gpu_policy_review_duration_seconds",
            "Time taken to answer a review.",
            ["webhook"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._findings = prometheus.Counter(
            "gpu_policy_findings", "Findings reported.", ["code", "rule", "severity"], registry=registry
        )
        # Series that start at zero let increase() see the first event.
        self._reviews = {(hook, result): reviews.labels(hook, result) for hook in WEBHOOKS for result in _RESULTS}
        self._duration = {hook: duration.labels(hook) for hook in WEBHOOKS}
        for code, action in CODES.items():
            if action == "deny":
                self._findings.labels(code, "", "error")
        self.history = History()
        registry.register(self.history)
        registry.register(_StateCollector(state))
        prometheus.ProcessCollector(namespace="gpu_policy", registry=registry)

    def count(self, webhook: str, result: str, findings: list[Finding], seconds: float) -> None:
        """Counts one review, with its findings and the time that it took."""
        self._reviews[webhook, result].inc()
        self._duration[webhook].observe(seconds)
        for finding in findings:
            self._findings.labels(finding.code, finding.rule, finding.severity).inc()

    def render(self) -> bytes:
        """Returns all the metrics in Prometheus' text format."""
        return prometheus.generate_latest(self._registry)


class History(Collector):
    """Counts which namespaces were refused or warned.

    When there are too many series, the one that has been quiet longest is dropped. Prometheus has its past.
    """

    def __init__(self) -> None:
        self._counts: dict[tuple[str, str, str], int] = {}

    def count(self, request: Request, findings: list[Finding]) -> None:
        """Counts the object once for each code and severity among its findings, unless it is a dry run."""
        if request.dry_run:
            return
        for code, severity in {(each.code, each.severity) for each in findings}:
            key = (shorten(request.namespace, 63), code, severity)
            self._counts[key] = self._counts.pop(key, 0) + 1  # moves it to the end, so the quietest is first
            if len(self._counts) > MOST_NAMESPACE_SERIES:
                del self._counts[next(iter(self._counts))]

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(
            "gpu_policy_namespace_findings",
            "Objects with a finding, without dry runs.",
            labels=["namespace", "code", "severity"],
        )
        for labels, count in self._counts.copy().items():  # a scrape may run beside a review
            family.add_metric(labels, count)
        yield family


class _StateCollector(Collector):
    """Reads metrics off the server's state at each scrape."""

    def __init__(self, state: State) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        state = self._state
        engine, watch = state.engine, state.watch
        in_force = (engine.policy.revision, engine.policy.mode)
        yield _gauges("gpu_policy_policy_info", "The policy in force.", ["revision", "mode"], {in_force: 1})
        yield GaugeMetricFamily("gpu_policy_ready", "1 while /readyz answers 200.", not state.why_not_ready())
        yield GaugeMetricFamily("gpu_policy_policy_valid", "0 while the newest policy is broken.", state.policy_valid)
        yield CounterMetricFamily(
            "gpu_policy_policy_load_failures", "Broken policies that were not loaded.", state.policy_failures
        )
        yield CounterMetricFamily(
            "gpu_policy_worker_deaths", "Times that the process which serves reviews has died.", state.worker_deaths
        )
        yield GaugeMetricFamily(
            "gpu_policy_fleet_age_seconds", "How long the nodes have not been watched.", watch.age if watch else 0
        )
        yield CounterMetricFamily(
            "gpu_policy_shapes_write_failures",
            "Failed writes of the remembered shapes.",
            watch.store.failures if watch else 0,
        )
        readings = watch.readings if watch else {}
        states = {(source, name): name == reading.state for source, reading in readings.items() for name in STATES}
        yield _gauges("gpu_policy_source_state", "1 for each source's state.", ["source", "state"], states)
        if state.policy_store:
            yield GaugeMetricFamily(
                "gpu_policy_last_good_policy_saved", "0 while the copy is missing or old.", state.policy_store.saved
            )
        if state.certificate.pair:
            yield GaugeMetricFamily(
                "gpu_policy_certificate_expiry_timestamp_seconds",
                "When the serving certificate expires.",
                state.certificate.expiry,
            )
        if state.registration_in_step is not None:
            yield GaugeMetricFamily(
                "gpu_policy_registration_in_step",
                "0 when the manifests must be applied again.",
                state.registration_in_step,
            )
        yield from _fleet_metrics(engine.fleet, engine.policy)


def _fleet_metrics(fleet: Fleet, policy: Policy) -> Iterator[Metric]:
    """Yields the cards of the live GPU nodes by model, the resources that they advertise, and the cards by node."""
    by_node = GaugeMetricFamily("gpu_policy_node_gpus", "Cards on each GPU node.", labels=["node", "model"])
    cards: Counter[str] = Counter()
    amounts: Counter[tuple[str, str]] = Counter()
    for candidate in fleet.candidates_in(fleet.live & fleet.gpu_nodes):
        node, card = candidate.node, candidate.card
        model, offered = card.name or "unlabelled", candidate.gpus.advertised
        for product, count in fleet.devices.gpus.get(node.name, {}).items():
            amounts[fleet.devices.cards[product].name or "unlabelled", product.driver] += count
        if node.name in fleet.devices.gpus and not offered:  # its cards are offered through DRA alone
            for name, count in fleet.devices.whole_cards(node.name).items():
                cards[name or "unlabelled"] += count
                by_node.add_metric([node.name, name or "unlabelled"], count)
            continue
        amounts.update({(model, name): amount // ONE for name, amount in offered.items()})
        whole = [amount // ONE for name, amount in offered.items() if (r := policy.resources.get(name)) and not r.unit]
        count = candidate.gpus.cards or sum(whole) // replicas(node)
        cards[model] += count
        by_node.add_metric([node.name, model], count)
    yield _gauges("gpu_policy_gpus", "Cards, by model.", ["model"], {(model,): n for model, n in cards.items()})
    yield _gauges("gpu_policy_gpus_allocatable", "GPU resources that nodes advertise.", ["model", "resource"], amounts)
    yield by_node


def _gauges(name: str, description: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    """Returns a gauge with one series for each key of `values`, which is a tuple of the labels' values."""
    family = GaugeMetricFamily(name, description, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family
