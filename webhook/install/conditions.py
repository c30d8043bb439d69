"""Writes the CEL by which the API server calls us for GPU pods alone, so that an outage of ours blocks no other."""

from collections.abc import Iterable

from webhook.admission.policy_changes import PROPOSED_CONFIG_MAP
from webhook.admission.request import RESIZE, SERVICE_ACCOUNT
from webhook.gpus.resources import DRA_PREFIX, GpuResources
from webhook.gpus.sharing import MODE_LABELS, POD_ANNOTATIONS, POD_LABELS, REQUEST_ANNOTATIONS
from webhook.policy.policy_file import POLICY_CONFIG_MAP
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
    """Returns CEL for whether the variable `name` is a GPU resource.

    The site's own names are looked up in a map, which is cheap. A long pattern is costly, and an expression that runs
    out of budget counts as a failed call.
    """
    built_in = f"name.matches(r'{resources.pattern}') &&\n    !name.matches(r'{resources.network_pattern}')"
    site = dict.fromkeys(resources.site_spellings, 0)
    return f"(name.lowerAscii() in {site} || {built_in})" if site else built_in


def _gpu_pod(resources: GpuResources) -> str:
    """Returns CEL for whether the pod asks for a GPU, by a container's resources or by an annotation."""
    return f"""\
{_CONTAINERS}.exists(c,
  [c.?resources.?limits.orValue({{}}), c.?resources.?requests.orValue({{}})].exists(asked, asked.exists(name,
    (name.contains('/') || name.lowerAscii().startsWith('gpu')) && string(asked[name]) != '0' &&
    {is_gpu_name(resources)})))
{_ASKS_BY_ANNOTATION}"""


def _changes(section: str, keys: Iterable[str]) -> str:
    """Returns CEL for whether an update changes one of these keys in `section`: "labels" or "annotations"."""
    return f"""\
{list(keys)}.exists(key,
  object.metadata.?{section}[?key].orValue('') != oldObject.metadata.?{section}[?key].orValue(''))"""


def to_place(resources: GpuResources, claims: bool, guard: bool) -> str:
    """Returns CEL for what the mutating webhook is called for: GPU pods, and more with each switch.

    `claims` adds ResourceClaims and the pods that claim devices. `guard` adds all pods but a DaemonSet's. Each switch
    has lines of its own, which is how the Helm chart turns them on and off.
    """
    expression = _gpu_pod(resources)
    if claims:
        written_claim = "request.kind.kind == 'ResourceClaim' ? oldObject == null || object.spec != oldObject.spec :\n"
        expression = f"{written_claim}{expression}|| {_CLAIMS_DEVICES}\n"
    if guard:
        expression += "|| !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')\n"
    return expression


def asks_for_gpus(resources: GpuResources) -> str:
    """Returns CEL for a GPU pod that is new, or whose GPU labels or annotations change while it waits for a node.

    A scheduler that reads the request from annotations would take one that is added while the pod waits.
    """
    return f"""\
(oldObject == null || !has(oldObject.spec.nodeName) && (
{_changes("labels", POD_LABELS)} ||
{_changes("annotations", POD_ANNOTATIONS)})) && (
{_gpu_pod(resources)})
"""


def not_for_the_pods_entry(resources: GpuResources) -> str:
    """Returns CEL that leaves out new GPU pods, and the resizes of pods that cannot have a GPU.

    A new GPU pod goes to the entry "pods" instead, which fails closed.
    """
    return f"""\
{_IS_RESIZE} ? {_CLAIMS_DEVICES} ||
{_gpu_pod(resources)}: oldObject != null || !(
{_gpu_pod(resources)})
"""


def policy_or_node_mode(nodes: bool) -> str:
    """Returns CEL for a write of a policy's ConfigMap, and with `nodes` for a change of a node's sharing mode."""
    mode_changes = "request.kind.kind == 'Node' ?\n" + _changes("labels", MODE_LABELS) + " :\n"
    return (mode_changes if nodes else "") + f"request.name in {[POLICY_CONFIG_MAP, PROPOSED_CONFIG_MAP]}\n"


# Matches a pod that may get cards by a claim or by NVIDIA_VISIBLE_DEVICES, and every resize.
TAKES_CARDS_OTHERWISE = f"""\
oldObject != null ? {_IS_RESIZE} ||
  object.spec.?ephemeralContainers.orValue([]).exists(c, {_SETS_VISIBLE_DEVICES}) :
{_CLAIMS_DEVICES} ||
{_CONTAINERS}.exists(c, {_SETS_VISIBLE_DEVICES})
"""

# Matches a workload that is not being deleted, and that no controller wrote. Anyone can name an owner, so the writer
# must be a controller too: see `Request.is_from_controller`.
APPLIED_BY_SOMEONE = f"""\
!has(object.metadata.deletionTimestamp) && !(
  object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) &&
  request.userInfo.?username.orValue('').startsWith('system:') &&
  !request.userInfo.username.startsWith('{SERVICE_ACCOUNT}' + request.?namespace.orValue('') + ':'))
"""
