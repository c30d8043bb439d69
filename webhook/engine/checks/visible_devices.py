"""Reads env. NVIDIA's runtime hands over the cards that NVIDIA_VISIBLE_DEVICES names, unknown to the scheduler."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.pod import AnyPod
from webhook.kube.fields import dig, text_at
from webhook.text import shorten

VARIABLE = "NVIDIA_VISIBLE_DEVICES"


def check_visible_devices(pod: AnyPod) -> Iterator[Finding]:
    if pod.template.resources_only:
        return
    for key in ("initContainers", "containers"):
        for position, container in enumerate(pod.template.spec.get(key) or ()):
            env = dig(container, "env")
            if not env or not isinstance(env, list):
                continue
            settings = [i for i, entry in enumerate(env) if isinstance(entry, dict) and entry.get("name") == VARIABLE]
            if settings and _takes_cards(text_at(env[settings[-1]], "value")):  # the last one wins
                # The value stays out of the message, because messages are logged.
                name = shorten(text_at(container, "name"))
                lines = (
                    f"container {name} sets {VARIABLE}, which takes cards without asking for them",
                    "Remove the variable and set a GPU limit: the device plugin then sets it to the pod's cards.",
                )
                yield Finding("visible-devices", (*pod.template.path, key, position, "env", settings[-1]), lines)


def _takes_cards(value: str) -> bool:
    devices = {device.strip() for device in value.split(",")}
    return "void" not in devices and not devices <= {"", "none"}
