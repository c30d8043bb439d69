"""Lays out the devices that each node can reach, so that nodes which a claim cannot tell apart are found quickly."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import accumulate, count, pairwise
from typing import NamedTuple, TypeVar

from webhook.dra.products import Product, product_of
from webhook.dra.slices import Device, Key, Slice
from webhook.dra.values import Value
from webhook.kube.selectors import NODE_NAME
from webhook.text import quote

T = TypeVar("T", bound=Hashable)


class Reach(NamedTuple):
    """The slices that one node can reach, by their numbers."""

    slices: tuple[int, ...]
    partial: str = ""  # why more devices may be on the way
    invalid: str = ""  # why the scheduler fails on the node


class Inventory:
    """All published devices. They are numbered, and a column is a list with one entry for each device."""

    def __init__(self, slices: Iterable[Slice], node_labels: Mapping[str, Mapping[str, str]]) -> None:
        published = list(slices)
        self._slices = [part for piece in published for part in piece.parts or (piece,)]
        self._in_pool = Counter((piece.driver, piece.pool, piece.generation) for piece in published)
        self._with_parts = {(piece.driver, piece.pool) for piece in published if piece.parts}
        self.devices: list[Device] = [device for piece in self._slices for device in piece.devices]
        self._spans = list(pairwise(accumulate((len(piece.devices) for piece in self._slices), initial=0)))
        local: dict[str, list[int]] = defaultdict(list)
        shared: list[int] = []
        for number, piece in enumerate(self._slices):
            (local[piece.node_name] if piece.node_name else shared).append(number)
        self.nodes: dict[str, Reach] = {}
        if self._slices:
            for name, labels in node_labels.items():
                reached = local[name] + [n for n in shared if self._slices[n].selects({**labels, NODE_NAME: name})]
                if reached:
                    self.nodes[name] = self._gather(reached)
        products: dict[Product | None, Product | None] = {}
        self.products = [products.setdefault(product, product) for product in map(product_of, self.devices)]
        self.gpu_products = [product for product in products if product]
        # Devices of one sort have the same driver, the same product and the same names of attributes.
        self.sorts = numbered(zip((id(device.layout) for device in self.devices), self.products, strict=True))
        self.columns: dict[Key, list[Value]] = defaultdict(lambda: [None] * len(self.devices))
        for number, device in enumerate(self.devices):
            for key, value in zip(device.layout.keys, device.values, strict=True):
                self.columns[key][number] = value
        self.columns = dict(self.columns)
        self._examples = list({sort: number for number, sort in enumerate(self.sorts)}.values())
        # Most attributes follow from the sort. These do not, such as a uuid, an index or a driver's version.
        self.varying = {
            key: column
            for key, column in self.columns.items()
            if len(set(zip(self.sorts, column, strict=True))) > len(self._examples)
        }
        self._alike = self._groups([], [])

    def _gather(self, numbers: list[int]) -> Reach:
        """Returns the reach of a node that these slices serve. Only the highest generation of a pool counts."""
        pools = defaultdict(list)
        for number in numbers:
            pools[self._slices[number].driver, self._slices[number].pool].append(number)
        current, partial, invalid = [], "", ""
        for (driver, pool), in_pool in sorted(pools.items()):
            generation = max(self._slices[number].generation for number in in_pool)
            in_pool = [number for number in in_pool if self._slices[number].generation == generation]
            names = [device.name for number in in_pool for device in self._slices[number].devices]
            has_parts = (driver, pool) in self._with_parts  # a node then sees some parts, whatever was published
            present = self._in_pool[driver, pool, generation] if has_parts else len(in_pool)
            if present != self._slices[in_pool[0]].slice_count:
                partial = f"the driver {quote(driver)} has not published all of its ResourceSlices"
            if len(set(names)) < len(names):
                invalid = f"the driver {quote(driver)} has published a device twice"
            current += in_pool
        return Reach(tuple(current), partial, invalid)

    def numbers(self, reach: Reach) -> list[int]:
        """Returns the numbers of the devices in these slices."""
        return [number for piece in reach.slices for number in range(*self._spans[piece])]

    def gpus(self, node: str) -> Counter[Product]:
        """Returns how many devices of each GPU product the node can reach."""
        numbers = self.numbers(self.nodes.get(node, Reach(())))
        return Counter(product for number in numbers if (product := self.products[number]))

    def products_of(self, numbers: Iterable[int]) -> frozenset[Product]:
        """Returns the products of those of the devices that are GPUs."""
        return frozenset(filter(None, map(self.products.__getitem__, numbers)))

    @cached_property
    def identities(self) -> list[tuple[str, str, str]]:
        """Returns a column with each device as an allocation names it: by driver, pool and name."""
        return [(piece.driver, piece.pool, device.name) for piece in self._slices for device in piece.devices]

    def groups(self, columns: Sequence[Sequence[Hashable]], patterns: Sequence[Sequence[Value]]) -> list[list[str]]:
        """Returns the nodes' names, in groups that are alike.

        In a group, the nodes' devices are of the same sorts and have the same values in `columns`. In `patterns` the
        values may differ, and it matters only which of a node's devices share one.
        """
        return self._groups(columns, patterns) if columns or patterns else self._alike

    def examples(self, columns: Sequence[Sequence[Hashable]]) -> list[int]:
        """Returns the number of one device for each combination of a sort and of values in the columns."""
        if not columns:
            return self._examples
        return list(dict(zip(zip(self.sorts, *columns, strict=True), count(), strict=False)).values())

    def _groups(self, columns: Sequence[Sequence[Hashable]], patterns: Sequence[Sequence[Value]]) -> list[list[str]]:
        """Returns what `groups` does, without its cache."""
        rows = list(zip(self.sorts, *columns, strict=True)) if columns else self.sorts
        contents = numbered(tuple(rows[start:end]) for start, end in self._spans)
        pattern = cache(lambda values: tuple(numbered(values)))
        groups = defaultdict(list)
        for name, reach in self.nodes.items():
            shared = [pattern(self._values(column, reach)) for column in patterns] if patterns else ()
            groups[reach.partial, reach.invalid, *map(contents.__getitem__, reach.slices), *shared].append(name)
        return list(groups.values())

    def _values(self, column: Sequence[Value], reach: Reach) -> tuple[Value, ...]:
        """Returns a column's values on a node's devices.

        None comes first, so that a missing value is numbered alike on every node.
        """
        values: list[Value] = [None]
        for piece in reach.slices:
            start, end = self._spans[piece]
            values += column[start:end]
        return tuple(values)


def numbered(values: Iterable[T]) -> list[int]:
    """Returns a number for each value. Equal values get the same one, in the order in which they first come."""
    numbers: dict[T, int] = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]
