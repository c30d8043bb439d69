"""Reads env. NVIDIA's runtime hands over the cards that NVIDIA_VISIBLE_DEVICES names, unknown to the scheduler."""

from collections.abc import Container, Iterable, Iterator

from webhook.engine.context import PodContext
from webhook.engine.findings import Finding
from webhook.text import shorten
from webhook.workloads.pod import VISIBLE_DEVICES, EnvVar


def check_visible_devices(context: PodContext) -> Iterator[Finding]:
    """Yields a finding for each container of the pod that takes cards by the variable."""
    if context.pod.visible_devices:
        is_gpu = context.policy.resources.get
        asked = (
            (each.name, name) for each in context.pod.containers for name, amount in each.amounts.items() if amount
        )
        with_gpus = {container for container, resource in asked if is_gpu(resource)}
        yield from find_taken_cards(context.pod.visible_devices, with_gpus)


def find_taken_cards(settings: Iterable[EnvVar], with_gpus: Container[str] = ()) -> Iterator[Finding]:
    """Yields a finding for each setting of NVIDIA_VISIBLE_DEVICES that gives its container cards.

    `with_gpus` has the names of the containers that have a GPU limit.
    """
    for container, value, field in settings:
        if _takes_cards(value):
            # The value stays out of the message, because messages are logged.
            takes, fix = "cards without asking for them", "Remove the variable and set a GPU limit"
            if container in with_gpus:
                takes, fix = "other cards than those that it asks for", "Remove the variable"
            lines = (
                f"container {shorten(container)} sets {VISIBLE_DEVICES}, which takes {takes}",
                f"{fix}: the device plugin then sets it to the pod's cards.",
            )
            yield Finding("visible-devices", field, lines)


def _takes_cards(value: str) -> bool:
    devices = {device.strip() for device in value.split(",")}
    return "void" not in devices and not devices <= {"", "none"}
