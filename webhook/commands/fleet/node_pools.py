"""Karpenter's NodePools, with the cards that each can launch."""

from collections import defaultdict
from collections.abc import Iterator

from webhook.autoscalers.karpenter.node_groups import NODE_POOL_KIND
from webhook.cli.columns import table
from webhook.fleet.candidates import KNOWN_TYPE, OTHER_TYPE, SHARED_TYPE, Candidate
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import Json
from webhook.kube.quantity import ONE
from webhook.text import listed


def read_node_pools(fleet: Fleet) -> list[Json]:
    by_pool: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in fleet.members(fleet.launchable):
        by_pool[candidate.node.name].append(candidate)
    rows = []
    for pool in (group for group in fleet.node_groups if group.kind == NODE_POOL_KIND):
        origins = {candidate.origin for candidate in by_pool[pool.name]}
        known = [candidate for candidate in by_pool[pool.name] if candidate.origin is KNOWN_TYPE]
        cards = (amount for candidate in known for amount in candidate.gpus.advertised.values())
        rows.append(
            {
                "name": pool.name,
                "models": sorted({candidate.card.name for candidate in known} - {""}),
                "instanceTypes": [candidate.template.instance_type for candidate in known if candidate.template],
                "otherTypes": OTHER_TYPE in origins,
                "mostCards": max(cards, default=0) // ONE,
                "shared": SHARED_TYPE in origins,
                "taints": [str(taint) for taint in pool.taints],
                "idle": pool.idle,
            }
        )
    return rows


def node_pool_table(rows: list[Json]) -> Iterator[str]:
    cells = [
        [
            row["name"],
            listed(row["models"], 6) or ("?" if row["otherTypes"] or row["shared"] else "no GPUs"),
            f"{len(row['instanceTypes'])}{' and others' * row['otherTypes']}",
            f"{row['mostCards'] or ''}{', may be shared' * row['shared']}".lstrip(", "),
            listed(row["taints"], 3),
            row["idle"],
        ]
        for row in rows
    ]
    return table(("NODEPOOL", "MODELS", "TYPES", "MOST CARDS", "TAINTS", ""), cells)
