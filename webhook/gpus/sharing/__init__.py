"""Lists the schemes that share a card, one in each file, and what all of them together read and limit."""

from webhook.gpus.sharing.ack import Ack
from webhook.gpus.sharing.aws_vgpu import AwsVgpu
from webhook.gpus.sharing.hami import Hami
from webhook.gpus.sharing.instaslice import InstaSlice
from webhook.gpus.sharing.kai import Kai
from webhook.gpus.sharing.mig import Mig
from webhook.gpus.sharing.nos import Nos
from webhook.gpus.sharing.scheme import Scheme
from webhook.gpus.sharing.tencent import Tencent
from webhook.gpus.sharing.time_slicing import TimeSlicing
from webhook.gpus.sharing.vgpu import Vgpu
from webhook.gpus.sharing.volcano import Volcano

# A node belongs to the first that recognises it.
SCHEMES: tuple[Scheme, ...] = (
    Ack(),
    Nos(),
    InstaSlice(),
    Mig(),
    TimeSlicing(),
    Volcano(),
    Hami(),
    Tencent(),
    AwsVgpu(),
    Vgpu(),
    Kai(),
)

SCHEDULERS = tuple(scheme.scheduler for scheme in SCHEMES if scheme.scheduler)
CARD_LIMITS = {limit.name: limit for scheme in SCHEMES for limit in scheme.limits}
REQUEST_ANNOTATIONS = {key: pattern for scheme in SCHEMES for key, pattern in scheme.request_annotations.items()}
MODEL_ANNOTATIONS = tuple(key for scheme in SCHEMES for key in scheme.model_annotations)
CARD_LABELS = tuple(key for scheme in SCHEMES for key in scheme.part_labels)
MODE_LABELS = tuple(scheme.mode_label for scheme in SCHEMES if scheme.mode_label)
SIGNS_OF_SHARING = tuple(sign for scheme in SCHEMES for sign in scheme.signs)
COUNT_RESOURCES = frozenset(scheme.count_resource for scheme in SCHEMES if scheme.count_resource)
# All of a pod's metadata that any scheme reads.
POD_LABELS = tuple(key for scheme in SCHEMES for key in scheme.pod_labels)
POD_ANNOTATIONS = (*REQUEST_ANNOTATIONS, *MODEL_ANNOTATIONS, *(key for s in SCHEMES for key in s.pod_annotations))


def shares_any_card(scheduler_name: str) -> bool:
    """Returns whether the scheduler with this name can share any card, though no node shows that."""
    return any(scheme.scheduler_prefix and scheduler_name.startswith(scheme.scheduler_prefix) for scheme in SCHEMES)
