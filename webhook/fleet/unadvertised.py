"""What nodes have but do not advertise: the labels of a node that is starting, and resources that a scheme hides."""

import re
from collections.abc import Sequence

from webhook.fleet.candidates import LIVE, REPAIRED, Candidate
from webhook.fleet.node_set import NodeSet
from webhook.policy.policy import Policy


class Unadvertised:
    def __init__(self, candidates: Sequence[Candidate], policy: Policy) -> None:
        seen = [c for c in candidates if not c.origin.partial]
        live = [c for c in seen if c.origin is LIVE]
        names = {c.node.name for c in live if c.gpus.is_starting()}
        starting = [c for c in seen if c.origin in (LIVE, REPAIRED) and c.node.name in names]
        self.starting = NodeSet.of(c.position for c in starting)
        self.any_card = NodeSet.of(c.position for c in starting if not c.card.readings)

        by_scheme = NodeSet.by_key((c.position, unlisted) for c in seen if (unlisted := c.gpus.unlisted()))
        self.unlisted = [(re.compile(each.pattern), each.doubt, nodes) for each, nodes in by_scheme.items()]
        # A unit is set for the whole cluster. Where nodes differ, the smallest refuses the fewest pods.
        sizes = sorted((pair for c in seen for pair in c.gpus.unit_sizes().items()), reverse=True)
        self.resources = policy.resources.with_unit_sizes(dict(sizes))
