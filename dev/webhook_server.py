"""`gpu-policy serve` as a child process."""

import contextlib
import json
import ssl
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from dev.control_plane import ControlPlane
from dev.process import Process, free_port, wait_for
from webhook.cluster.api import ApiError
from webhook.tls.folder import write_folder

GPU_POLICY = (sys.executable, "-m", "webhook")
_DIRECT = urllib.request.ProxyHandler({})


def gpu_policy(*arguments: object) -> str:
    return subprocess.run([*GPU_POLICY, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


class WebhookServer:
    def __init__(self, *flags: object, own_certificates: bool = False, command: Sequence[object] = GPU_POLICY) -> None:
        """Without `own_certificates`, it is given a folder with a pair for 127.0.0.1."""
        self._folder = tempfile.TemporaryDirectory(prefix="gpu-policy-")
        self.folder = Path(self._folder.name)
        self.cert_dir = self.folder / "certs"
        self.port, self.metrics_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self._command = [
            *command,
            "serve",
            f"--bind=127.0.0.1:{self.port}",
            f"--metrics-bind=127.0.0.1:{self.metrics_port}",
            *flags,
        ]
        if not own_certificates:
            write_folder(self.cert_dir, ["127.0.0.1"])
            self._command.append(f"--cert-dir={self.cert_dir}")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    def start(self, wait: bool = True) -> None:
        self.process = Process(self._command, self.folder / "serve.log")
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self) -> None:
        try:
            self.process.wait_until(lambda: self.get("/readyz")[0] == 200, "the webhook to be ready")
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if hasattr(self, "process"):
            self.process.stop()

    def get(self, path: str) -> tuple[int, str]:
        """From the plain HTTP port. The status is 0 if nothing listens."""
        try:
            with urllib.request.build_opener(_DIRECT).open(
                f"http://127.0.0.1:{self.metrics_port}{path}", timeout=30
            ) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def metric(self, name_and_labels: str) -> float | None:
        lines = (line.rpartition(" ") for line in self.get("/metrics")[1].splitlines())
        return next((float(value) for name, _, value in lines if name == name_and_labels), None)

    def tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.cert_dir / "ca.crt")

    def worker(self) -> int | None:
        """The process id of gunicorn's worker, on Linux."""
        return next(iter(_children(self.process.popen.pid)), None)

    def memory(self) -> float:
        """Returns the MiB of all its processes, on Linux. PSS counts shared pages once, as a container does."""
        return sum(_mebibytes(pid, "smaps", "Pss:") for pid in _family(self.process.popen.pid))

    def peak_memory(self) -> float:
        """Returns the MiB that it took when the worker was at its largest, with its other processes as they are now."""
        worker = self.worker() or 0
        return self.memory() + _mebibytes(worker, "status", "VmHWM:") - _mebibytes(worker, "status", "VmRSS:")

    def review(self, route: str, obj: dict[str, Any], **request: Any) -> dict[str, Any]:
        """Posts the CREATE of an object, and returns the response."""
        post = urllib.request.Request(
            self.url + route, json.dumps(review_of(obj, **request)).encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.build_opener(_DIRECT, urllib.request.HTTPSHandler(context=self.tls())).open(
            post, timeout=30
        ) as response:
            return dict(json.load(response)["response"])

    def log_lines(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.process.log.read_text().splitlines() if line.startswith("{")]

    def register(self, plane: ControlPlane, *flags: object) -> None:
        plane.kubectl(
            "apply", "-f", "-", stdin=gpu_policy("manifests", "--url", self.url, "--cert-dir", self.cert_dir, *flags)
        )
        wait_until_called(plane, self)


def _children(pid: int) -> list[int]:
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def _family(pid: int) -> list[int]:
    return [pid, *(member for child in _children(pid) for member in _family(child))]


def _mebibytes(pid: int, file: str, field: str) -> float:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def wait_until_called(plane: ControlPlane, *servers: WebhookServer) -> None:
    """The API server takes a moment to act on a new registration."""
    container = {"name": "probe", "image": "probe", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    probe = {"metadata": {"name": "probe"}, "spec": {"containers": [container]}}

    def calls() -> list[float]:
        series = 'gpu_policy_review_duration_seconds_count{{webhook="{}"}}'
        return [sum(server.metric(series.format(hook)) or 0 for server in servers) for hook in ("mutate", "validate")]

    def both_are_called() -> bool:
        before = calls()
        with contextlib.suppress(ApiError):
            plane.create_pod(probe, dry_run=True)
        return all(after > earlier for after, earlier in zip(calls(), before, strict=True))

    wait_for(both_are_called, "the API server to call the webhook")


def review_of(obj: dict[str, Any], **request: Any) -> dict[str, Any]:
    group, _, version = obj.get("apiVersion", "v1").rpartition("/")
    fields = {
        "uid": "705ab4f5-6393-11e8-b7cc-42010a800002",
        "kind": {"group": group, "version": version, "kind": obj.get("kind")},
        "namespace": obj.get("metadata", {}).get("namespace", "default"),
        "operation": "CREATE",
        "userInfo": {"username": "admin"},
        "object": obj,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": fields | request}
