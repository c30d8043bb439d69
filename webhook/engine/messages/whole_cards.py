"""Words the refusal of a pod that must have whole cards, where the nodes that could take it share theirs."""

from webhook.engine.context import GpuPodContext
from webhook.engine.messages.wording import Refusal
from webhook.engine.placement.whole_cards import WholeCards
from webhook.fleet.node_set import NodeSet
from webhook.text import listed
from webhook.workloads.metadata import WHOLE_CARDS


def only_shared(context: GpuPodContext, whole: WholeCards, nodes: NodeSet, others: NodeSet) -> Refusal:
    """Returns the refusal of a pod whose choice leaves only `nodes`, which share their cards.

    `others` are the nodes with whole cards that it could have by another choice.
    """
    fleet = context.fleet
    ways = sorted({candidate.gpus.sharing for candidate in fleet.candidates_in(nodes)} - {""})
    how = f" ({listed(ways)})" if ways else ""
    why = f"{whole.cause}, but every node that it could use shares its cards{how}"
    if whole.rule:
        fix = "Ask the platform team for a node with whole cards, or to change the rule."
    else:
        fix = f"Remove {WHOLE_CARDS} if a part of a card will do."
    if others:
        fix += f" Or change its choice of nodes. These have whole cards: {listed(fleet.card_titles(others), 12)}."
    return Refusal((why, fix), () if whole.rule else context.annotation_field(WHOLE_CARDS), whole.rule)
