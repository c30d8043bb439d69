"""Creates GPU pods through the API server from many clients at once."""

import threading
import time
from typing import Self

from dev.control_plane import ControlPlane
from webhook.cluster.api import Api, ApiError

_MOST_SECONDS = 240


class Load:
    """Runs until `most` pods are made or the block ends. `failures` has every pod that was refused or not placed."""

    def __init__(self, plane: ControlPlane, clients: int, most: int, dry_run: bool = False, pause: float = 0) -> None:
        self.failures: list[str] = []
        self.created = 0
        self._left, self._pause, self._lock = most, pause, threading.Lock()
        self._path = "/api/v1/namespaces/default/pods" + "?dryRun=All" * dry_run
        self._deadline = time.monotonic() + _MOST_SECONDS
        apis = [Api(str(plane.kubeconfig)) for _ in range(-(-clients // 10))]
        self._threads = [threading.Thread(target=self._client, args=[apis[i // 10]]) for i in range(clients)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._deadline = 0
        self.wait()

    def wait(self) -> None:
        for thread in self._threads:
            thread.join()

    def _client(self, api: Api) -> None:
        container = {"name": "main", "image": "example/app", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
        while time.monotonic() < self._deadline:
            with self._lock:
                number, self._left = self._left, self._left - 1
            if number <= 0:
                return
            try:
                pod = api.call(
                    "POST",
                    self._path,
                    {"metadata": {"name": f"load-{number}"}, "spec": {"containers": [container]}},
                    60,
                )
            except ApiError as error:
                self.failures.append(error.cause)
                continue
            # The mutating entry fails open, so a failed call there shows only in the pod.
            if "gpu-policy/applied" not in pod["metadata"].get("annotations", {}):
                self.failures.append(f"load-{number} was not mutated")
            with self._lock:
                self.created += 1
            time.sleep(self._pause)
