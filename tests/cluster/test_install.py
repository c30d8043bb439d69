"""The install as a platform team applies it, and its replicas under load and change.

No kubelet runs the Deployment, so the replicas are processes with its arguments and its ServiceAccount's token, and a
TCP proxy stands in for the Service.
"""

import base64
import json
import signal
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import yaml
from cryptography import x509

from dev.load import Load
from dev.process import wait_for
from dev.proxy import Proxy
from dev.webhook_server import WebhookServer, wait_until_called
from tests.builders import cli, pod, policy, policy_text
from tests.cluster.helpers import FLEET, refusal
from webhook.tls.certificates import Pair, certificates_in, is_issued_by, issue

HOME = ("--namespace", "gpu-policy")
ACCOUNT = "system:serviceaccount:gpu-policy:gpu-policy"
SECRET = "/api/v1/namespaces/gpu-policy/secrets/gpu-policy-tls"


def forbidding(*models):
    return policy_text(rules=[{"name": "rule", "forbiddenModels": list(models)}])


def manifests(text, *flags):
    return list(
        yaml.safe_load_all(
            cli("manifests", "--policy", "-", "--image", "example.com/gpu-policy:1", *flags, stdin=text).stdout
        )
    )


class Install:
    def __init__(self, plane, stack):
        self.plane, self._stack = plane, stack
        self.proxy = stack.enter_context(Proxy())
        self.objects = manifests(forbidding("t4"))
        for configuration in self.objects[-2:]:
            for hook in configuration["webhooks"]:
                hook["clientConfig"] = {
                    "url": f"https://127.0.0.1:{self.proxy.port}{hook['clientConfig']['service']['path']}"
                }
        self.warnings = plane.apply(*self.objects).stderr
        self._kubeconfig = plane.write_kubeconfig(
            "account", plane.kubectl("create", "token", "gpu-policy", *HOME).stdout.strip()
        )
        self.replicas = [self.replica(), self.replica()]
        for replica in self.replicas:
            replica.start(wait=False)
        for replica in self.replicas:
            replica.wait_until_ready()
        self.proxy.backends = [replica.port for replica in self.replicas]
        wait_until_called(plane, *self.replicas)
        wait_for(lambda: plane.api.find("/api/v1/namespaces/gpu-policy/configmaps/gpu-policy-shapes"), "the shapes")
        self.wait_until_in_step()
        # Tests go on to rotate certificates and to provoke warnings.
        self.at_start = SimpleNamespace(
            secret=self.secret(),
            served=self.served(),
            bundles=self.bundles(),
            log=[line for replica in self.replicas for line in replica.log_lines()],
        )

    def wait_until_in_step(self):
        wait_for(lambda: all(r.metric("gpu_policy_registration_in_step") == 1 for r in self.replicas), "the metric")

    def replica(self):
        (deployment,) = (obj for obj in self.objects if obj["kind"] == "Deployment")
        _, *arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        kept = [argument for argument in arguments if "bind=" not in argument]
        server = WebhookServer(
            *kept, "--kubeconfig", self._kubeconfig, "--host=127.0.0.1", "--drain-seconds=3", own_certificates=True
        )
        self._stack.push(server)
        return server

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

    def set_policy(self, text):
        return self.plane.apply(
            next(obj for obj in manifests(forbidding("t4")) if obj["kind"] == "ConfigMap")
            | {"data": {"policy.yaml": text}},
            check=False,
        )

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


@pytest.fixture(scope="module")
def install(module_plane):
    module_plane.stop_scheduler()  # it would try each of the 2,000 pods
    module_plane.kubectl("create", "-f", FLEET)
    with ExitStack() as stack:
        yield Install(module_plane, stack)


@pytest.fixture
def load(install):
    """Pods are created all through the test, and none may be refused or miss its mutation."""
    before = install.failed_calls()
    with Load(install.plane, clients=8, most=20_000, dry_run=True, pause=0.02) as running:
        wait_for(lambda: running.created > 20, "the load")
        yield running
        created = running.created
        wait_for(lambda: running.created > created + 50 or running.failures, "more pods")
    assert running.failures == []
    assert install.failed_calls() == before


def test_the_pod_meets_the_restricted_level(install):
    assert install.warnings == ""
    (deployment,) = (obj for obj in install.objects if obj["kind"] == "Deployment")
    template = deployment["spec"]["template"]
    ours = {"metadata": {"name": "replica", "namespace": "gpu-policy"}, "spec": template["spec"]}
    assert refusal(install.plane, ours) is None
    assert "violates PodSecurity" in refusal(install.plane, pod(namespace="gpu-policy"))


def test_two_replicas_started_at_once_end_with_one_ca(install):
    secret = install.at_start.secret
    (authority,) = certificates_in(secret["ca.crt"])
    (served,) = install.at_start.served
    assert is_issued_by(served, authority)
    assert install.at_start.bundles == {secret["ca.crt"]}


def test_the_account_does_the_whole_job_and_no_more(install):
    assert [line for line in install.at_start.log if line["level"] != "info"] == []
    for replica in install.replicas:
        assert "PRIVATE KEY" not in replica.process.log.read_text()
    for question in (
        "get secrets -A",
        "list secrets -n gpu-policy",
        "list pods -A",
        "update nodes",
        "list configmaps -A",
        "update configmaps/gpu-policy -n gpu-policy",
        "update mutatingwebhookconfigurations/other",
    ):
        assert (
            install.plane.kubectl("auth", "can-i", *question.split(), f"--as={ACCOUNT}", check=False).stdout.strip()
            == "no"
        )


def test_2000_pods_from_100_clients(install):
    before = install.failed_calls()
    with Load(install.plane, clients=100, most=2000) as load:
        load.wait()
    assert (load.created, load.failures) == (2000, [])
    assert install.failed_calls() == before


def test_no_call_fails_while_the_policy_changes(install, load):
    # Each forbids what the one before allowed, so a pod that is placed under one is wrong under the next.
    for model in ("l4", "h100", "t4"):
        assert install.set_policy(forbidding(model)).returncode == 0
        revision = policy(rules=[{"name": "rule", "forbiddenModels": [model]}]).revision
        wait_for(
            lambda revision=revision: all(revision in replica.get("/metrics")[1] for replica in install.replicas),
            "the policy",
        )
        assert "forbidden-model" in refusal(install.plane, pod(annotations={"gpu-policy/models": model}))


def test_a_broken_policy_is_refused_at_apply(install):
    done = install.set_policy(forbidding("t44"))
    assert done.returncode == 1
    assert "[invalid-policy]" in done.stderr
    assert 'policy.yaml:8: unknown model "t44". Did you mean t4' in done.stderr
    install.plane.kubectl("create", "configmap", "something-else", *HOME, "--from-literal=policy.yaml=anything")


def test_a_policy_that_needs_a_new_registration_says_so(install):
    replica = install.replicas[0]
    install.set_policy(policy_text(exempt={"namespaces": ["monitoring"]}))
    wait_for(lambda: replica.metric("gpu_policy_registration_in_step") == 0, "the metric")
    assert "registration-out-of-step" in [line["event"] for line in replica.log_lines()]
    install.set_policy(forbidding("t4"))
    install.wait_until_in_step()


def test_no_call_fails_while_the_certificate_is_renewed(install, load):
    secret, before = install.secret(), install.served()
    old = issue(
        Pair(secret["ca.crt"], secret["ca.key"]),
        ["127.0.0.1", "gpu-policy.gpu-policy.svc"],
        datetime.now(UTC) - timedelta(days=61),
    )
    data = {"tls.crt": base64.b64encode(old.certificate).decode(), "tls.key": base64.b64encode(old.key).decode()}
    install.plane.kubectl(
        "patch", "secret", "gpu-policy-tls", *HOME, "--patch-file=/dev/stdin", stdin=json.dumps({"data": data})
    )
    (served,) = wait_for(lambda: not (now := install.served()) & before and len(now) == 1 and now, "the renewal")
    assert served.not_valid_after_utc > datetime.now(UTC) + timedelta(days=89)
    assert install.secret()["ca.crt"] == secret["ca.crt"]


def test_no_call_fails_while_the_ca_is_rotated(install, load):
    (old,) = certificates_in(install.secret()["ca.crt"])
    install.plane.kubectl("delete", "secret", "gpu-policy-tls", *HOME)

    def moved_on():
        served, bundles = install.served(), install.bundles()
        for bundle in bundles:  # at every moment, what is served is trusted
            assert all(any(is_issued_by(certificate, ca) for ca in certificates_in(bundle)) for certificate in served)
        return not any(is_issued_by(certificate, old) for certificate in served)

    wait_for(moved_on, "the new CA")
    assert certificates_in(install.secret()["ca.crt"])[1:] == [old]


def test_no_call_fails_while_a_replica_is_replaced(install, load):
    old, staying = install.replicas
    new = install.replica()
    new.start()
    # As in Kubernetes, the signal comes before the Service has stopped sending it connections.
    old.process.popen.send_signal(signal.SIGTERM)
    wait_for(lambda: old.get("/readyz")[0] != 200, "the drain")
    install.replicas = [staying, new]
    install.proxy.backends = [staying.port, new.port]
    assert old.process.popen.wait(60) == 0


def test_a_wiped_ca_bundle_is_repaired(install):
    install.plane.kubectl("replace", "-f", "-", stdin="\n".join(map(json.dumps, install.objects[-2:])))
    wait_for(lambda: install.bundles() == {install.secret()["ca.crt"]}, "the repair")
    wait_until_called(install.plane, *install.replicas)


def test_one_command_turns_the_webhook_off_and_it_stays_off(install):
    install.plane.kubectl(
        "delete",
        "mutatingwebhookconfiguration,validatingwebhookconfiguration",
        "-l",
        "app.kubernetes.io/name=gpu-policy",
    )
    wait_for(lambda: refusal(install.plane, pod(annotations={"gpu-policy/models": "t4"})) is None, "admission to stop")
    wait_for(lambda: install.replicas[0].metric("gpu_policy_registration_in_step") == 0, "the server to notice")
    assert install.bundles() == set()

    install.plane.apply(*install.objects[-2:])
    wait_for(lambda: install.bundles() == {install.secret()["ca.crt"]}, "the CA to be published again")
    wait_until_called(install.plane, *install.replicas)
    install.wait_until_in_step()
