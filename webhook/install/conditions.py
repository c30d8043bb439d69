"""The CEL by which the API server calls us for GPU pods alone, so that an outage of ours blocks no other."""

from webhook.engine.checks.visible_devices import VARIABLE
from webhook.gpus.resources import DRA_PREFIX, KAI_AMOUNT, KAI_ANNOTATIONS, GpuResources
from webhook.gpus.supply import ACK_MODE

_CONTAINERS = "(object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([]))"


def is_gpu_name(resources: GpuResources) -> str:
    """An expression that runs out of budget counts as a failed call, and a long pattern is dear. A look-up is not."""
    built_in = f"name.matches(r'{resources.pattern}') &&\n    !name.matches(r'{resources.network_pattern}')"
    site = dict.fromkeys(resources.site_spellings, 0)
    return f"(name.lowerAscii() in {site} || {built_in})" if site else built_in


def gpu_pod(resources: GpuResources) -> str:
    return f"""\
{_CONTAINERS}.exists(c,
  [c.?resources.?limits.orValue({{}}), c.?resources.?requests.orValue({{}})].exists(asked, asked.exists(name,
    (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
    {is_gpu_name(resources)})))
|| {list(KAI_ANNOTATIONS)}.exists(key,
  object.metadata.?annotations[?key].orValue('').matches(r'{KAI_AMOUNT}'))
"""


def ordinary_pod(resources: GpuResources) -> str:
    return f"!({gpu_pod(resources).rstrip()})\n"


TAKES_CARDS_OTHERWISE = f"""\
size(object.spec.?resourceClaims.orValue([])) > 0 ||
{_CONTAINERS}.exists(c,
  c.?env.orValue([]).exists(variable, variable.?name.orValue('') == '{VARIABLE}') ||
  c.?resources.?limits.orValue({{}}).exists(name, name.startsWith('{DRA_PREFIX}')))
"""

APPLIED_BY_SOMEONE = """\
!has(object.metadata.deletionTimestamp) &&
!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
"""

MODE_LABEL_CHANGES = f"""\
object.metadata.?labels[?'{ACK_MODE}'].orValue('') !=
oldObject.metadata.?labels[?'{ACK_MODE}'].orValue('')
"""
