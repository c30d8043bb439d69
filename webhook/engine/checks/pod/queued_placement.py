"""Reads a queued template where Kueue's queues cannot be seen. Where they can, each flavor is judged instead."""

from collections.abc import Iterator

from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.fleet.derived import is_in_use
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.filters.resources import Insufficient
from webhook.sources.queues import LOCAL_QUEUES


def check_queued_placement(placed: Placed) -> Iterator[Finding]:
    """Yields a finding if we keep a queued template's pods off GPU nodes that the template itself allows."""
    pod, fleet, fit = placed.context.pod, placed.context.fleet, placed.fit
    if not pod.queued or pod.is_pod or pod.dormant or not fit.nodes or is_in_use(fleet, LOCAL_QUEUES):
        return
    allowed = (fleet.gpu_nodes & fleet.certain) - fit.stopped_by(NotSelected, Insufficient)
    if reason := next((each for each in fit.of(NotSelectedByUs) if each.nodes & allowed), None):
        lines = (
            f"Kueue may give it a flavor that leads to {fleet.describe(reason.nodes & allowed)}, which it cannot use",
            "Its queue is not known here. Put the nodeLabels of a flavor that it can use into its nodeSelector.",
        )
        yield Finding("queued-placement", pod.path, lines, next(iter(reason.rules), ""))
