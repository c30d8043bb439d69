"""Knows which drivers publish GPUs, and works out which card a device is."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from webhook.dra.slices import Device, Key
from webhook.dra.values import Quantity, Value
from webhook.gpus.base import Card
from webhook.gpus.catalogue import Catalogue, slice_memory
from webhook.gpus.identify import identify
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

    @property
    def is_whole(self) -> bool:
        """Returns whether it is a whole card, and no slice or partition of one."""
        return self.profile in GPU_DRIVERS[self.driver].whole

    @property
    def gb_of_card(self) -> float:
        """Returns the GB of the whole card, or 0 for a part of a card, whose memory does not show that."""
        return self.mebibytes / 1024 if self.is_whole else 0


def product_of(device: Device) -> Product | None:
    """Returns the device's product, or None if it is no GPU."""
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
    """Returns the UUID of the card that the device is or is a part of, or None if it has none."""
    parent, own = (device.get(Key("attributes", device.layout.driver, name)) for name in ("parentUUID", "uuid"))
    return parent or own


def card_of(product: Product, catalogue: Catalogue) -> Card:
    """Returns the product's card, as it would be read from the labels of a node that has it."""
    label = catalogue.labels[GPU_DRIVERS[product.driver].label]
    if size := slice_memory(product.profile):  # its memory is its own, and does not show the size of its card
        return identify({label.key: product.name}, catalogue)._replace(memory=(size, size), sliced=True)
    return identify({label.key: product.name, label.memory: f"{product.mebibytes}Mi"}, catalogue)


@lru_cache(maxsize=4)
def catalogued(catalogue: Catalogue) -> dict[Product, Card]:
    """Returns the products that a node may bring later, with their cards."""
    return {product: card_of(product, catalogue) for product in _guesses(catalogue)}


def _guesses(catalogue: Catalogue) -> Iterator[Product]:
    """Yields each product as a driver may name it.

    A label has lost the spaces of the name, so each spelling gives two guesses.
    """
    for name, driver in GPU_DRIVERS.items():
        for model in catalogue.models.values():
            for value in catalogue.spellings(model.name, catalogue.labels[driver.label]):
                guesses = (value, value.replace("_", " ")) if "_" in value else _spaced(value)
                for guess in dict.fromkeys(guesses):
                    yield from (Product(name, guess, profile) for profile in (*driver.whole, *model.profiles))


def _spaced(value: str) -> tuple[str, str]:
    """Returns the value with a space for every hyphen, and with one only after the brand."""
    return value.replace("-", " "), re.sub(r"^(NVIDIA|Tesla)-", r"\1 ", value)
