"""Reads the annotation in which HAMi's device plugin, and Volcano's that is made from it, list a node's cards."""

import json
from functools import lru_cache

from webhook.gpus.base import Device, whole_number


@lru_cache(maxsize=64)  # one node is read several times running
def read_devices(written: str) -> tuple[Device, ...]:
    """None at all if one cannot be read, because a limit that leaves a card out would refuse a pod that runs."""
    if written.lstrip().startswith("["):
        try:
            rows = [(item["type"], str(item["devmem"]), item.get("mode", "")) for item in json.loads(written)]
        except (ValueError, KeyError, TypeError, RecursionError):
            return ()
    else:
        rows = [_columns(entry.split(",")) for entry in written.split(":") if entry.strip()]
    devices = tuple(Device(str(product), whole_number(memory), str(mode)) for product, memory, mode in rows)
    return devices if all(device.memory for device in devices) else ()


def _columns(fields: list[str]) -> tuple[str, str, str]:
    """The id, the shares and the memory; in HAMi's then the cores; the product; and at the end perhaps the mode."""
    if len(fields) < 5:
        return "", "", ""
    return fields[4] if fields[3].isdigit() else fields[3], fields[2], fields[-1]
