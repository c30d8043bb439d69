"""Says which node templates cannot come to have a label, because it would contradict their card."""

from collections.abc import Iterable

from webhook.fleet.candidates import Candidate
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.catalogue import Catalogue, Models
from webhook.kube.label_values import Values

_MOST_MIB_OF_A_GB = 1126  # a tenth over the nominal size, which is more than any driver reports
_MOST_VALUES = 64  # of one requirement. A longer list is taken to contradict no card


class LateLabels:
    """A node gets more labels after it boots, but those that describe its card tell the truth about it."""

    def __init__(self, templates: Iterable[Candidate], catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        by_models = NodeSet.by_key((c.position, frozenset[str]().union(*c.card.readings)) for c in templates)
        self._by_models = {models: nodes for models, nodes in by_models.items() if self._are_known(models)}
        self._memory_keys = {label.memory for label in catalogue.labels.values() if label.style == "discovery"}

    def contradicted(self, key: str, wanted: Values) -> NodeSet:
        """Returns the templates whose card is known, and is described by none of the wanted values of this label."""
        if wanted.absent or not self._by_models:
            return NO_NODES
        if key in self._memory_keys:
            small = (nodes for models, nodes in self._by_models.items() if not wanted.overlaps(self._sizes(models)))
            return NodeSet.union(small)
        if key not in self._catalogue.labels or wanted.listed is None or len(wanted.listed) > _MOST_VALUES:
            return NO_NODES
        readings = [self._catalogue.read(value, key) for value in wanted.listed]
        if not all(map(self._are_known, readings)):
            return NO_NODES  # a vendor's name, a site's own word or a new spelling may be on any card
        named = frozenset[str]().union(*readings)
        return NodeSet.union(nodes for models, nodes in self._by_models.items() if models.isdisjoint(named))

    def _are_known(self, models: Models) -> bool:
        """Returns whether these are some of a vendor's models, and not names that a site or a label made up."""
        return bool(models) and all((model := self._catalogue.model(name)) and model.vendor for name in models)

    def _sizes(self, models: Models) -> Values:
        """Returns the MiB that a driver may report for these models. A slice reports less than its card."""
        sizes = [(model.memory or 0) if (model := self._catalogue.model(name)) else 0 for name in models]
        return Values(most=int(max(sizes) * _MOST_MIB_OF_A_GB) if all(sizes) else None, absent=False)
