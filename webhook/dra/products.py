"""Which drivers publish GPUs, and which card a device is."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from webhook.dra.slices import Device, Key
from webhook.dra.values import Quantity, Value
from webhook.gpus.catalogue import Catalogue, slice_memory
from webhook.gpus.identify import Card, identify
from webhook.kube.quantity import ONE


class Driver(NamedTuple):
    label: str  # the node label that spells products as the driver does, but for spaces
    resource: str  # of the device plugin that it replaces, which names the nodes' taint
    profile: str  # the attribute that says which part of a card a device is
    whole: tuple[str, ...]  # the profiles of a whole card


GPU_DRIVERS = {
    "gpu.nvidia.com": Driver("nvidia.com/gpu.product", "nvidia.com/gpu", "profile", ("",)),
    "gpu.amd.com": Driver("amd.com/gpu.product-name", "amd.com/gpu", "partitionProfile", ("", "spx_nps1")),
}
PRODUCT_NAME = "productName"


class Product(NamedTuple):
    """All that tells one GPU from another for a rule."""

    driver: str
    name: str
    profile: str = ""
    mebibytes: int = 0


def product_of(device: Device) -> Product | None:
    """None if it is no GPU."""
    driver = device.layout.driver
    if driver not in GPU_DRIVERS:
        return None
    name, profile = (device.get(Key("attributes", driver, k)) for k in (PRODUCT_NAME, GPU_DRIVERS[driver].profile))
    memory = device.get(Key("capacity", driver, "memory")) or device.get(Key("capacity", driver, "addressableMemory"))
    return Product(
        driver,
        name if isinstance(name, str) else "",
        profile if isinstance(profile, str) else "",
        memory.thousandths // ONE // 2**20 if isinstance(memory, Quantity) else 0,
    )


def parent_of(device: Device) -> Value:
    """The card that it is, or is a part of."""
    parent, own = (device.get(Key("attributes", device.layout.driver, name)) for name in ("parentUUID", "uuid"))
    return parent or own


def card_of(product: Product, catalogue: Catalogue) -> Card:
    """As a node with the same card would be read."""
    label = catalogue.labels[GPU_DRIVERS[product.driver].label]
    if size := slice_memory(product.profile):  # its memory is its own, and does not show the size of its card
        return identify({label.key: product.name}, catalogue)._replace(memory=(size, size), sliced=True)
    return identify({label.key: product.name, label.memory: f"{product.mebibytes}Mi"}, catalogue)


@lru_cache(maxsize=4)
def catalogued(catalogue: Catalogue) -> dict[Product, Card]:
    """The products that a node may bring later."""
    return {product: card_of(product, catalogue) for product in _guesses(catalogue)}


def _guesses(catalogue: Catalogue) -> Iterator[Product]:
    """A label has lost the spaces of the name, so each has two guesses."""
    for name, driver in GPU_DRIVERS.items():
        for model in catalogue.models.values():
            for value in catalogue.spellings(model.name, catalogue.labels[driver.label]):
                guesses = (value, value.replace("_", " ")) if "_" in value else _spaced(value)
                for guess in dict.fromkeys(guesses):
                    yield from (Product(name, guess, profile) for profile in (*driver.whole, *model.profiles))


def _spaced(value: str) -> tuple[str, str]:
    return value.replace("-", " "), re.sub(r"^(NVIDIA|Tesla)-", r"\1 ", value)
