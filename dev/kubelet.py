"""A stand-in for the kubelets of a practice cluster, which has no container engine."""

import contextlib
import threading
from typing import Self

from dev.control_plane import ControlPlane, Json
from dev.proxy import Proxy
from dev.webhook_server import WebhookServer
from webhook.clock import now
from webhook.cluster.api import ApiError
from webhook.install.webhooks import NAME


class Kubelet:
    """Reports each bound pod as running, and confirms the end of each deleted one.

    Only the pods of gpu-policy's own Deployment really run. Each is a process of this checkout, whatever its image,
    with the pod's arguments and the token of its ServiceAccount.
    """

    def __init__(self, plane: ControlPlane, service: Proxy) -> None:
        self._plane, self._service = plane, service
        self._replicas: dict[str, WebhookServer] = {}  # by the pod's uid
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(0.3):
            with contextlib.suppress(ApiError):  # a pod changed meanwhile, so the next round tries again
                self._sync(list(self._plane.api.items("/api/v1/pods")))
        self._sync([])

    def _sync(self, pods: list[Json]) -> None:
        bound = {pod["metadata"]["uid"]: pod for pod in pods if pod["spec"].get("nodeName")}
        for uid in self._replicas.keys() - bound.keys():
            self._replicas.pop(uid).__exit__()
        ready = {uid: replica.port for uid, replica in self._replicas.items() if replica.get("/readyz")[0] == 200}
        self._service.backends = list(ready.values())
        for uid, pod in bound.items():
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
            if "deletionTimestamp" in pod["metadata"]:
                self._plane.api.call("DELETE", f"{path}?gracePeriodSeconds=0")
            elif _is_a_replica(pod) and uid not in self._replicas:
                self._replicas[uid] = self._start(pod)
            elif pod["status"]["phase"] == "Pending" and (uid in ready or not _is_a_replica(pod)):
                self._plane.api.call("PUT", f"{path}/status", pod | {"status": pod["status"] | _running(pod)})

    def _start(self, pod: Json) -> WebhookServer:
        """Starts the pod's replica, on ports of its own."""
        metadata, spec = pod["metadata"], pod["spec"]
        account = f"/api/v1/namespaces/{metadata['namespace']}/serviceaccounts/{spec['serviceAccountName']}"
        token = self._plane.api.call("POST", f"{account}/token", {"spec": {"expirationSeconds": 86400}})
        kubeconfig = self._plane.write_kubeconfig(metadata["name"], token["status"]["token"])
        flags = [argument for argument in spec["containers"][0]["args"][1:] if "bind=" not in argument]
        replica = WebhookServer(*flags, "--kubeconfig", kubeconfig, own_certificates=True)
        replica.start(wait=False)
        return replica


def _running(pod: Json) -> Json:
    """Returns the status of a pod whose containers have just started, and are ready."""
    started = {"ready": True, "state": {"running": {"startedAt": now()}}}
    return {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now()}],
        "containerStatuses": [{"name": each["name"], **started} for each in pod["spec"]["containers"]],
    }


def _is_a_replica(pod: Json) -> bool:
    is_ours = pod["metadata"].get("labels", {}).get("app.kubernetes.io/name") == NAME
    return is_ours and pod["spec"]["containers"][0].get("args", [])[:1] == ["serve"]
