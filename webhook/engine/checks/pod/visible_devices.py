"""Reads env. NVIDIA's runtime hands over the cards that NVIDIA_VISIBLE_DEVICES names, unknown to the scheduler."""

from collections.abc import Iterable, Iterator

from webhook.engine.context import PodContext
from webhook.engine.findings import Finding
from webhook.text import shorten
from webhook.workloads.pod import VISIBLE_DEVICES, EnvVar


def check_visible_devices(context: PodContext) -> Iterator[Finding]:
    return find_taken_cards(context.pod.visible_devices)


def find_taken_cards(settings: Iterable[EnvVar]) -> Iterator[Finding]:
    """Yields a finding for each setting of NVIDIA_VISIBLE_DEVICES that gives its container cards."""
    for container, value, field in settings:
        if _takes_cards(value):
            # The value stays out of the message, because messages are logged.
            lines = (
                f"container {shorten(container)} sets {VISIBLE_DEVICES}, which takes cards without asking for them",
                "Remove the variable and set a GPU limit: the device plugin then sets it to the pod's cards.",
            )
            yield Finding("visible-devices", field, lines)


def _takes_cards(value: str) -> bool:
    devices = {device.strip() for device in value.split(",")}
    return "void" not in devices and not devices <= {"", "none"}
