"""The CEL by which the API server calls us for GPU pods alone, so that an outage of ours blocks no other."""

from collections.abc import Iterable

from webhook.gpus.resources import DRA_PREFIX, GpuResources
from webhook.gpus.sharing import MODE_LABELS, POD_ANNOTATIONS, POD_LABELS, REQUEST_ANNOTATIONS
from webhook.workloads.pod import VISIBLE_DEVICES

_CONTAINERS = "(object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([]))"
_SETS_VISIBLE_DEVICES = f"c.?env.orValue([]).exists(variable, variable.?name.orValue('') == '{VISIBLE_DEVICES}')"
_ASKS_BY_ANNOTATION = "".join(
    f"|| object.metadata.?annotations[?'{key}'].orValue('').matches(r'{pattern}')\n"
    for key, pattern in REQUEST_ANNOTATIONS.items()
)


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
{_ASKS_BY_ANNOTATION}"""


def ordinary_pod(resources: GpuResources) -> str:
    return f"!({gpu_pod(resources).rstrip()})\n"


CLAIMS_DEVICES = f"""\
size(object.spec.?resourceClaims.orValue([])) > 0 ||
{_CONTAINERS}.exists(c,
  c.?resources.?limits.orValue({{}}).exists(name, name.startsWith('{DRA_PREFIX}')))
"""
TAKES_CARDS_OTHERWISE = f"""\
{CLAIMS_DEVICES.rstrip()} ||
{_CONTAINERS}.exists(c, {_SETS_VISIBLE_DEVICES})
"""
CLAIM_IS_WRITTEN = "oldObject == null || object.spec != oldObject.spec\n"

NOT_A_DAEMON = """\
!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
"""

APPLIED_BY_SOMEONE = """\
!has(object.metadata.deletionTimestamp) &&
!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
"""

EPHEMERAL_TAKES_CARDS = f"""\
object.spec.?ephemeralContainers.orValue([]).exists(c, {_SETS_VISIBLE_DEVICES})
"""


def _changes(section: str, keys: Iterable[str]) -> str:
    return f"""\
{list(keys)}.exists(key,
  object.metadata.?{section}[?key].orValue('') != oldObject.metadata.?{section}[?key].orValue(''))"""


MODE_LABEL_CHANGES = _changes("labels", MODE_LABELS) + "\n"
REQUEST_CHANGES = f"""\
!has(oldObject.spec.nodeName) && (
{_changes("labels", POD_LABELS)} ||
{_changes("annotations", POD_ANNOTATIONS)})
"""
