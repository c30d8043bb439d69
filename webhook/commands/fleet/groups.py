"""Lists whatever can add nodes, with the cards that it can bring."""

from collections import defaultdict
from collections.abc import Iterator

from webhook.autoscalers.karpenter.node_groups import NODE_POOL_KIND
from webhook.autoscalers.node_group import NodeGroup
from webhook.cli.columns import table
from webhook.fleet.candidates import KNOWN_TYPE, OTHER_TYPE, SHARED_TYPE, Candidate
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import UNLIMITED
from webhook.kube.fields import Json
from webhook.kube.quantity import ONE, format_exact
from webhook.running.groups import members_by_group
from webhook.text import listed


def group_rows(fleet: Fleet) -> list[Json]:
    """Returns each node group as JSON."""
    templates: dict[NodeGroup | None, list[Candidate]] = defaultdict(list)
    for candidate in fleet.candidates_in(fleet.index.partial):
        templates[candidate.group].append(candidate)
    rows, members = [], members_by_group(fleet)
    for group in fleet.node_groups:
        origins = {candidate.origin for candidate in templates[group]}
        known = [candidate for candidate in templates[group] if candidate.origin is KNOWN_TYPE]
        cards = (amount for each in known for amount in each.gpus.advertised.values() if amount != UNLIMITED)
        types = (each.template.instance_type for each in known if each.template)
        row = {
            "kind": group.kind,
            "name": group.name,
            "models": sorted({candidate.card.name for candidate in known} - {""}),
            "instanceTypes": list(filter(None, types)),
            "otherTypes": OTHER_TYPE in origins or group.may_add_others,
            "mostCards": max(cards, default=0) // ONE,
            "shared": SHARED_TYPE in origins,
            "taints": [str(taint) for taint in group.taints],
            "idle": group.idle,
            "nodes": members[group].size,
            "limits": {name: format_exact(amount) for name, amount in sorted(group.limits.items())},
        }
        rows.append(row)
    return rows


def groups_json(rows: list[Json]) -> Json:
    """Returns the JSON key `nodeGroups`, and `nodePools` if some of them are Karpenter's."""
    pools = [row for row in rows if row["kind"] == NODE_POOL_KIND]
    return {"nodeGroups": rows, **({"nodePools": pools} if pools else {})}


def groups_table(rows: list[Json]) -> Iterator[str]:
    """Yields the lines of the table of node groups."""
    headings = ("NODE GROUP", "MODELS", "TYPES", "MOST CARDS", "TAINTS", ">NODES", "LIMITS", "")
    return table(headings, map(_cells, rows))


def _cells(group: Json) -> list[str]:
    is_open = group["otherTypes"] or group["shared"] or group["mostCards"]
    models = listed(group["models"], 6) or ("?" if is_open else "no GPUs")
    types, cards = str(len(group["instanceTypes"]) or ""), str(group["mostCards"] or "")
    if group["otherTypes"]:
        types = f"{types} and others" if types else "?"
    if group["shared"]:
        cards = f"{cards}, may be shared" if cards else "may be shared"
    amounts = (f"{amount} {name}" for name, amount in group["limits"].items())
    limits = listed("1 node" if each == "1 nodes" else each for each in amounts)
    title, taints = f"{group['kind']} {group['name']}", listed(group["taints"], 3)
    return [title, models, types, cards, taints, f"{group['nodes']:,}", limits, group["idle"]]
