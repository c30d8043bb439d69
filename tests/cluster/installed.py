"""An install on the real control plane.

No kubelet runs the Deployment, so the replicas are processes with its arguments and its ServiceAccount's token, and a
TCP proxy stands in for the Service.
"""

import base64
import re
import shutil
import signal
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import yaml
from cryptography import x509

from dev.dra_objects import claim, claiming
from dev.load import Load
from dev.process import wait_for
from dev.proxy import Proxy
from dev.webhook_server import GPU_POLICY, WebhookServer, wait_until_called
from tests.builders import cli, pod, policy_text
from webhook.cluster.api import ApiError

HOME = ("--namespace", "gpu-policy")
ACCOUNT = "system:serviceaccount:gpu-policy:gpu-policy"
CONFIG_MAPS = "/api/v1/namespaces/gpu-policy/configmaps"
SECRET = "/api/v1/namespaces/gpu-policy/secrets/gpu-policy-tls"
PODS = "/api/v1/namespaces/default/pods"


def forbidding(*models):
    return policy_text(rules=[{"name": "rule", "forbiddenModels": list(models)}])


def manifests(text, *flags):
    return list(
        yaml.safe_load_all(
            cli("manifests", "--policy", "-", "--image", "example.com/gpu-policy:1", *flags, stdin=text).stdout
        )
    )


def _with(obj, section, key, value):
    return obj | {"metadata": obj["metadata"] | {section: obj["metadata"].get(section, {}) | {key: value}}}


class Install:
    def __init__(self, plane, stack):
        self.plane, self._stack = plane, stack
        self.proxy = stack.enter_context(Proxy())
        self.url = f"https://127.0.0.1:{self.proxy.port}"

    def apply(self, objects):
        self.objects = objects
        for configuration in objects[-2:]:
            for hook in configuration["webhooks"]:
                hook["clientConfig"] = {"url": self.url + hook["clientConfig"]["service"]["path"]}
        self.warnings = self.plane.apply(*objects).stderr

    def chart(self, original, folder):
        """Returns a copy of the chart that differs only in naming the proxy in place of the Service."""
        chart = shutil.copytree(original, folder)
        entries = chart / "templates/_entries.tpl"
        text = re.sub(r"service:\n.*\n.*\n +path: ", f"url: {self.url}", entries.read_text())
        assert "service:" not in text
        entries.write_text(text)
        return chart

    def token(self):
        return self.plane.kubectl("create", "token", "gpu-policy", *HOME).stdout.strip()

    def start(self, command=GPU_POLICY, mounted=False):
        """With `mounted`, the command finds the account's token where a pod does."""
        self._access = () if mounted else ("--kubeconfig", self.plane.write_kubeconfig("account", self.token()))
        self.replicas = [self._replica(command), self._replica(command)]
        for replica in self.replicas:
            replica.start(wait=False)
        for replica in self.replicas:
            replica.wait_until_ready()
        self.proxy.backends = [replica.port for replica in self.replicas]
        wait_until_called(self.plane, *self.replicas)
        wait_for(lambda: self.plane.api.find(f"{CONFIG_MAPS}/gpu-policy-shapes"), "the shapes")

    def pod_spec(self):
        deployment = self.plane.api.find("/apis/apps/v1/namespaces/gpu-policy/deployments/gpu-policy")
        return deployment["spec"]["template"]["spec"]

    def _replica(self, command=GPU_POLICY):
        _, *arguments = self.pod_spec()["containers"][0]["args"]
        kept = [argument for argument in arguments if "bind=" not in argument]
        flags = (*self._access, "--host=127.0.0.1", "--drain-seconds=3")
        return self._stack.push(WebhookServer(*kept, *flags, own_certificates=True, command=command))

    def replace_a_replica(self, command=GPU_POLICY):
        old, staying = self.replicas
        new = self._replica(command)
        new.start()
        # As in Kubernetes, the signal comes before the Service has stopped sending it connections.
        old.process.popen.send_signal(signal.SIGTERM)
        wait_for(lambda: old.get("/readyz")[0] != 200, "the drain")
        self.replicas = [staying, new]
        self.proxy.backends = [staying.port, new.port]
        assert old.process.popen.wait(60) == 0

    def wait_until_in_step(self):
        wait_for(lambda: all(r.metric("gpu_policy_registration_in_step") == 1 for r in self.replicas), "the metric")

    def troubles(self):
        return [line for replica in self.replicas for line in replica.log_lines() if line["level"] != "info"]

    @contextmanager
    def under_load(self, clients=4):
        """Pods are created all through the block, and none may be refused or miss its mutation."""
        before = self.failed_calls()
        with Load(self.plane, clients, most=20_000, dry_run=True, pause=0.04) as running:
            wait_for(lambda: running.created > 20, "the load")
            yield
            created = running.created
            wait_for(lambda: running.created > created + 50 or running.failures, "more pods")
        assert running.failures == []
        assert self.failed_calls() == before

    @contextmanager
    def under_every_kind_of_call(self):
        """Beside the load, one client for each request that some policy or release has us called for."""
        api, done = self.plane.api, threading.Event()
        waiting = self.plane.create_pod(pod("waiting", schedulerName="absent"))
        node = next(iter(api.items("/api/v1/nodes")))
        for obj in (waiting, node):
            del obj["metadata"]["resourceVersion"]
        debugger = {"name": "debug", "image": "debug", "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "none"}]}
        debugged = waiting | {"spec": waiting["spec"] | {"ephemeralContainers": [debugger]}}
        calls = [
            ("POST", "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims", claim("gpu")),
            ("POST", PODS, claiming("claiming", claim("gpu"))),
            ("POST", PODS, pod(limits={"cpu": 1})),
            ("PUT", f"{PODS}/waiting", _with(waiting, "annotations", "nvidia.com/use-gputype", "A100")),
            ("PUT", f"{PODS}/waiting/ephemeralcontainers", debugged),
            (
                "PUT",
                f"/api/v1/nodes/{node['metadata']['name']}",
                _with(node, "labels", "ack.node.gpu.schedule", "cgpu"),
            ),
        ]

        def repeat(method, path, obj):
            while not done.wait(0.05):
                try:
                    api.call(method, f"{path}?dryRun=All", obj, 60)
                except ApiError as error:
                    assert "denied the request" in error.cause

        with self.under_load(clients=2), ThreadPoolExecutor(len(calls)) as pool:
            clients = [pool.submit(repeat, *call) for call in calls]
            try:
                yield
            finally:
                done.set()
            for client in clients:
                client.result()

    def secret(self):
        return {
            key: base64.b64decode(value) for key, value in (self.plane.api.find(SECRET) or {}).get("data", {}).items()
        }

    def bundles(self):
        kinds = ("mutatingwebhookconfigurations", "validatingwebhookconfigurations")
        found = (
            item for kind in kinds for item in self.plane.api.items(f"/apis/admissionregistration.k8s.io/v1/{kind}")
        )
        return {
            base64.b64decode(hook["clientConfig"].get("caBundle", "")) for item in found for hook in item["webhooks"]
        }

    def served(self):
        return {
            x509.load_pem_x509_certificate(ssl.get_server_certificate(("127.0.0.1", r.port)).encode())
            for r in self.replicas
        }

    def failed_calls(self):
        """As the API server counts them, those that fail open included."""
        lines = self.plane.kubectl("get", "--raw=/metrics").stdout.splitlines()
        failed = (
            line
            for line in lines
            if line.startswith("apiserver_admission_webhook_fail_open_count")
            or 'error_type="calling_webhook_error"' in line
        )
        return sum(float(line.rpartition(" ")[2]) for line in failed)
