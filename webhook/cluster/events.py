"""Writes a Warning Event on a workload, where `kubectl describe` and Argo CD show it."""

import hashlib

from webhook.cluster.api import Api, ApiError
from webhook.cluster.asking import namespace_path
from webhook.kube.fields import Json
from webhook.text import printable, shorten

REASON, COMPONENT = "GPUWorkloadStuck", "gpu-policy"
_MOST_CHARACTERS = 1000


def write_event(api: Api, about: Json, cause: str, message: str, now: str) -> None:
    """Writes the Event on the object that `about` refers to. The same cause on the same object updates its Event.

    The name follows from the object and the cause, so no run needs to remember the one before it. Raises ApiError.
    """
    identity = "/".join((about["kind"], about["name"], about.get("uid", ""), cause))
    name = f"gpu-policy.{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:20]}"
    events = f"/api/v1{namespace_path(about['namespace'])}/events"
    latest = {"message": shorten(printable(message), _MOST_CHARACTERS), "lastTimestamp": now}
    if earlier := api.find(f"{events}/{name}"):
        changes = latest | {"count": earlier.get("count", 0) + 1}
        api.call("PATCH", f"{events}/{name}", changes, content_type="application/merge-patch+json")
        return
    event = {
        "metadata": {"name": name},
        "involvedObject": about,
        "type": "Warning",
        "reason": REASON,
        "source": {"component": COMPONENT},
        "reportingComponent": COMPONENT,
        "firstTimestamp": now,
        "count": 1,
    }
    try:
        api.call("POST", events, event | latest)
    except ApiError as error:
        if error.status != 409:  # another run has just written the same
            raise
