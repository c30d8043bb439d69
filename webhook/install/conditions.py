"""The CEL by which the API server calls us for GPU pods alone, so that an outage of ours blocks no other."""

from collections.abc import Iterable

from webhook.admission.request import RESIZE, SERVICE_ACCOUNT
from webhook.admission.validation import POLICY_CONFIG_MAP
from webhook.gpus.resources import DRA_PREFIX, GpuResources
from webhook.gpus.sharing import MODE_LABELS, POD_ANNOTATIONS, POD_LABELS, REQUEST_ANNOTATIONS
from webhook.workloads.pod import VISIBLE_DEVICES

_CONTAINERS = "(object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([]))"
_SETS_VISIBLE_DEVICES = f"c.?env.orValue([]).exists(variable, variable.?name.orValue('') == '{VISIBLE_DEVICES}')"
_CLAIMS_DEVICES = f"""\
size(object.spec.?resourceClaims.orValue([])) > 0 || {_CONTAINERS}.exists(c,
  c.?resources.?limits.orValue({{}}).exists(name, name.startsWith('{DRA_PREFIX}')))"""
_IS_RESIZE = f"request.?subResource.orValue('') == '{RESIZE}'"
_ASKS_BY_ANNOTATION = "".join(
    f"|| object.metadata.?annotations[?'{key}'].orValue('').matches(r'{pattern}')\n"
    for key, pattern in REQUEST_ANNOTATIONS.items()
)


def is_gpu_name(resources: GpuResources) -> str:
    """An expression that runs out of budget counts as a failed call, and a long pattern is dear. A look-up is not."""
    built_in = f"name.matches(r'{resources.pattern}') &&\n    !name.matches(r'{resources.network_pattern}')"
    site = dict.fromkeys(resources.site_spellings, 0)
    return f"(name.lowerAscii() in {site} || {built_in})" if site else built_in


def _gpu_pod(resources: GpuResources) -> str:
    return f"""\
{_CONTAINERS}.exists(c,
  [c.?resources.?limits.orValue({{}}), c.?resources.?requests.orValue({{}})].exists(asked, asked.exists(name,
    (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
    {is_gpu_name(resources)})))
{_ASKS_BY_ANNOTATION}"""


def _changes(section: str, keys: Iterable[str]) -> str:
    return f"""\
{list(keys)}.exists(key,
  object.metadata.?{section}[?key].orValue('') != oldObject.metadata.?{section}[?key].orValue(''))"""


def to_place(resources: GpuResources, claims: bool, guard: bool) -> str:
    """Each switch has lines of its own, which is how the Helm chart turns them on and off."""
    written_claim = "request.kind.kind == 'ResourceClaim' ? oldObject == null || object.spec != oldObject.spec :\n"
    not_a_daemon = "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')"
    return "".join(
        [
            written_claim if claims else "",
            _gpu_pod(resources),
            f"|| {_CLAIMS_DEVICES}\n" if claims else "",
            f"|| {not_a_daemon}\n" if guard else "",
        ]
    )


def asks_for_gpus(resources: GpuResources) -> str:
    """A scheduler that reads the request from annotations would take one that is added while the pod waits."""
    return f"""\
(oldObject == null || !has(oldObject.spec.nodeName) && (
{_changes("labels", POD_LABELS)} ||
{_changes("annotations", POD_ANNOTATIONS)})) && (
{_gpu_pod(resources)})
"""


def not_for_the_pods_entry(resources: GpuResources) -> str:
    """A new GPU pod goes to the entry that fails closed. Of resizes, only those of pods that may have a GPU matter."""
    return f"""\
{_IS_RESIZE} ? {_CLAIMS_DEVICES} ||
{_gpu_pod(resources)}: oldObject != null || !(
{_gpu_pod(resources)})
"""


def policy_or_node_mode(nodes: bool) -> str:
    mode_changes = "request.kind.kind == 'Node' ?\n" + _changes("labels", MODE_LABELS) + " :\n"
    return (mode_changes if nodes else "") + f"request.name == '{POLICY_CONFIG_MAP}'\n"


TAKES_CARDS_OTHERWISE = f"""\
oldObject != null ? {_IS_RESIZE} ||
  object.spec.?ephemeralContainers.orValue([]).exists(c, {_SETS_VISIBLE_DEVICES}) :
{_CLAIMS_DEVICES} ||
{_CONTAINERS}.exists(c, {_SETS_VISIBLE_DEVICES})
"""

# Anyone can name an owner, so the writer must be a controller too: see `Request.is_from_controller`.
APPLIED_BY_SOMEONE = f"""\
!has(object.metadata.deletionTimestamp) && !(
  object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) &&
  request.userInfo.?username.orValue('').startsWith('system:') &&
  !request.userInfo.username.startsWith('{SERVICE_ACCOUNT}' + request.?namespace.orValue('') + ':'))
"""
