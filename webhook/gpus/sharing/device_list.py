"""Reads the annotation in which HAMi's device plugin, and Volcano's that is made from it, list a node's cards."""

import json
from functools import lru_cache

from webhook.gpus.base import Device, whole_number


@lru_cache(maxsize=64)  # one node is read several times running
def read_devices(written: str) -> tuple[Device, ...]:
    """Returns the cards that the annotation lists, or none at all if one of them cannot be read.

    A limit that leaves a card out would refuse a pod that runs.
    """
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
    """Returns the product, the memory and the mode in one card's entry. They are empty if the entry is too short.

    An entry has the id, the shares, the memory, the cores (only in HAMi's), the product, and at the end perhaps the
    mode.
    """
    if len(fields) < 5:
        return "", "", ""
    product = fields[4] if fields[3].isdigit() else fields[3]
    return product, fields[2], fields[-1]
