"""etcd, kube-apiserver and, if asked, the scheduler and the controllers. There is no kubelet: nodes are objects."""

import json
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dev.cleanup import built_in_collections, clean
from dev.process import Process, free_port, wait_for
from dev.programs import program
from webhook.cluster.api import Api, ApiError

Json = dict[str, Any]
# Not the node controller, which would find that no kubelet reports.
_CONTROLLERS = "deployment,replicaset,job,garbagecollector,namespace,resourcequota,resourceclaim-controller"


class ControlPlane:
    def __init__(
        self, scheduler: bool = False, controllers: bool = False, feature_gates: str = "", api_flags: Sequence[str] = ()
    ) -> None:
        self._api_flags = api_flags
        self._gates = (f"--feature-gates={feature_gates}",) if feature_gates else ()
        self._wanted = {"kube-scheduler": scheduler, "kube-controller-manager": controllers}
        self._folder = tempfile.TemporaryDirectory(prefix="gpu-policy-")
        self.folder = Path(self._folder.name)
        self.port, self.etcd_port = free_port(), free_port()
        self.token, self._controllers_token = secrets.token_hex(16), secrets.token_hex(16)
        self._processes: dict[str, Process] = {}

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            process.stop()
        self._folder.cleanup()

    def _run(self, name: str, *flags: str) -> Process:
        self._processes[name] = Process([program(name), *flags], self.folder / f"{name}.log")
        return self._processes[name]

    def _start(self) -> None:
        token, pem = self.token, serialization.Encoding.PEM
        # The webhook tells a controller's write from a person's by the user's name.
        users = {token: "admin", self._controllers_token: "system:kube-controller-manager"}
        lines = (f"{secret},{name},{name},system:masters\n" for secret, name in users.items())
        (self.folder / "tokens.csv").write_text("".join(lines))
        key = ec.generate_private_key(ec.SECP256R1())
        private = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        (self.folder / "accounts.key").write_bytes(private)
        self.kubeconfig = self.write_kubeconfig("admin", token)
        client, peer = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        self.start_api_server()
        self._collections = built_in_collections(self.api)
        self._start_components()

    def _start_components(self) -> None:
        kubeconfig = self.write_kubeconfig("controllers", self._controllers_token)
        shared = (f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0")
        fast = ("--kube-api-qps=500", "--kube-api-burst=500")
        for name, flags in (("kube-scheduler", ()), ("kube-controller-manager", (f"--controllers={_CONTROLLERS}",))):
            if self._wanted[name] and name not in self._processes:
                self._run(name, *shared, *fast, *flags, *self._gates)

    def stop_scheduler(self) -> None:
        """Until the next reset, for pods that must stay pending or that are meant for another scheduler."""
        if scheduler := self._processes.pop("kube-scheduler", None):
            scheduler.stop()

    def start_scheduler(self) -> Process:
        """Starts the scheduler if it was stopped, and returns its process."""
        self._start_components()
        return self._processes["kube-scheduler"]

    def reset(self) -> None:
        """Deletes every object that the API server did not make itself."""
        clean(self.api, self._collections)
        shutil.rmtree(self.folder / "cache/discovery", ignore_errors=True)  # kubectl remembers deleted kinds
        self._start_components()

    def start_api_server(self) -> None:
        process = self._run(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self.etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            "--cert-dir=pki",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
            *self._gates,
            *self._api_flags,
        )
        process.wait_until((self.folder / "pki/apiserver.key").exists, "the API server's certificate")
        self.api = Api(str(self.kubeconfig))
        process.wait_until(self._is_ready, "the API server")

    def pin(self, core: str) -> None:
        for process in self._processes.values():
            subprocess.run(["taskset", "-acp", core, str(process.popen.pid)], stdout=subprocess.DEVNULL, check=True)

    def stop_api_server(self) -> None:
        self._processes["kube-apiserver"].stop()

    def _is_ready(self) -> bool:
        try:
            return (
                bool(self.api.find("/api/v1/namespaces/default"))
                and self.kubectl("get", "--raw=/readyz", check=False).returncode == 0
            )
        except ApiError:
            return False

    def write_kubeconfig(self, name: str, token: str, port: int | None = None) -> Path:
        cluster = {
            "server": f"https://127.0.0.1:{port or self.port}",
            "certificate-authority": str(self.folder / "pki/apiserver.crt"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name}}],
            "current-context": "local",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def kubectl(
        self, *arguments: object, stdin: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        command = [
            program("kubectl"),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.folder}/cache",
            *map(str, arguments),
        ]
        done = subprocess.run(command, input=stdin or "", capture_output=True, text=True, timeout=120, check=False)
        if check and done.returncode:
            raise RuntimeError(f"kubectl {arguments[0]} failed: {done.stderr}")
        return done

    def apply(self, *objects: Json, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self.kubectl("apply", "-f", "-", stdin="\n".join(map(json.dumps, objects)), check=check)

    def add_nodes(self, *nodes: Json) -> None:
        for node in nodes:
            self.api.call("POST", "/api/v1/nodes", node)

    def create_pod(self, pod: Json, dry_run: bool = False) -> Json:
        """Raises ApiError if it is refused."""
        namespace = pod["metadata"].get("namespace", "default")
        return self.api.call("POST", f"/api/v1/namespaces/{namespace}/pods{'?dryRun=All' * dry_run}", pod)

    def bound_node(self, name: str, namespace: str = "default") -> str:
        path = f"/api/v1/namespaces/{namespace}/pods/{name}"
        return str(wait_for(lambda: self.api.call("GET", path)["spec"].get("nodeName"), f"pod {name} to be bound"))
