"""InstaSlice: its webhook renames a pod's MIG slice to a resource of its own, and it cuts the slice for that pod."""

from webhook.gpus.base import GpuNode
from webhook.gpus.sharing.scheme import Scheme

_OWN, _AS_WRITTEN = "instaslice.redhat.com/mig-", "nvidia.com/mig-"


class InstaSlice(Scheme):
    def mode(self, node: GpuNode) -> str:
        """Returns the name of the way in which the node's cards are shared, or "" if InstaSlice does not serve it."""
        return "MIG mixed" if self.offered(node) else ""

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Returns how many slices of each profile it can cut, in thousandths, under the names that authors write."""
        own = ((name, amount) for name, amount in node.node.allocatable.items() if name.startswith(_OWN) and amount)
        return {_AS_WRITTEN + name.removeprefix(_OWN): amount for name, amount in own}
