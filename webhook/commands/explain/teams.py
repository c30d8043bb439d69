"""What reservations and exceptions mean for one pod, in words."""

from collections.abc import Iterator

from webhook.engine.gpu_pod import GpuPod
from webhook.text import listed, quote


def team_lines(pod: GpuPod) -> Iterator[str]:
    for exception in pod.exceptions:
        rules, until = listed(map(quote, exception.source.rules)), exception.source.until
        if pod.policy.has_ended(exception):
            yield f"Its exception from {rules} ended on {until}."
        else:
            yield f"An exception lifts {rules} until {until}: {exception.source.reason}"
    if pod.owns:
        yield f"It may use the nodes that are reserved for {listed(quote(each.name) for each in pod.owns)}."
