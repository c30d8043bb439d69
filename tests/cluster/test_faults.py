"""Other people's faults: a broken CRD, missing rights, a lost policy and a wrong caBundle."""

import base64
import json
import re
import socket
import sys
from contextlib import contextmanager

import pytest
import yaml

from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, cli, node, pod, policy, policy_text
from tests.cluster.helpers import define_kind
from webhook.cluster import source_watch
from webhook.cluster.api import ApiError
from webhook.cluster.discovery import Discovery
from webhook.sources import SOURCES

HOME = "/api/v1/namespaces/gpu-policy/configmaps"
CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.karpenter.sh"
CONFIGURATIONS = "mutatingwebhookconfiguration,validatingwebhookconfiguration"
POLICY = policy_text(rules=[{"name": "cap", "maxGpusPerPod": 2}])
LAST_GOOD_VERSION_1 = {"version": "1", "policy.yaml": "apiVersion: gpu-policy/v1\nkind: GPUPolicy\nmode: warn\n"}
HUGE = pod(limits={GPU: 99})


def patched(code):
    """The server, with its patience shortened."""
    imports = "from webhook.cluster import api, fleet_watch, source_watch, watch; from webhook.cli.main import main"
    hurry = "source_watch.HANG_SECONDS = 3; source_watch.FORBIDDEN_RETRY_SECONDS = 0.5"
    return sys.executable, "-c", f"{imports}\n{hurry}\n{code}\nmain()"


@pytest.fixture(scope="module")
def plane(module_plane):
    """The install's rights, with nothing registered."""
    objects = yaml.safe_load_all(cli("manifests").stdout)
    kinds = ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
    module_plane.apply(*(obj for obj in objects if obj["kind"] in kinds))
    module_plane.add_nodes(node("t4", "Tesla-T4", 4))
    return module_plane


@pytest.fixture(scope="module")
def account(plane):
    token = plane.kubectl("create", "token", "gpu-policy", "--namespace=gpu-policy").stdout.strip()
    return "--kubeconfig", plane.write_kubeconfig("account", token)


def state_of(server, source):
    series = f'gpu_policy_source_state{{{{source="{source}",state="{{}}"}}}} 1'
    page = server.get("/metrics")[1]
    return next((state for state in source_watch.STATES if series.format(state) in page), None)


def verdict(server, subject=HUGE):
    response = server.review("/validate", subject)
    return " ".join(response.get("warnings", ["fits"])) if response["allowed"] else "refused"


def events(server):
    return [line["event"] for line in server.log_lines()]


@contextmanager
def node_pools(plane, *served):
    """Stored as v1beta1, as before Karpenter's upgrade."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": name, "served": True, "storage": name == "v1beta1", "schema": schema} for name in served]
    names = {"kind": "NodePool", "plural": "nodepools"}
    spec = {"group": "karpenter.sh", "scope": "Cluster", "names": names, "versions": versions}
    plane.api.call("POST", CRD.rpartition("/")[0], {"metadata": {"name": CRD.rpartition("/")[2]}, "spec": spec})
    path = "/apis/karpenter.sh/v1beta1/nodepools"
    wait_for(lambda: plane.api.find(path), "NodePools to be served")

    def put(name, **spec):
        body = {"apiVersion": "karpenter.sh/v1beta1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}
        plane.api.call("PATCH", f"{path}/{name}?fieldManager=test", body, content_type="application/apply-patch+yaml")

    try:
        yield put
    finally:
        plane.kubectl("delete", "--raw", CRD)
        wait_for(lambda: not plane.api.find(CRD), "the CRD to go")


@contextmanager
def conversion_webhook(plane, hangs):
    """Its port refuses connections, or takes them and never answers."""

    def convert(**conversion):
        plane.api.call("PATCH", CRD, {"spec": {"conversion": conversion}}, content_type="application/merge-patch+json")

    def is_broken():
        try:
            return not plane.api.call("GET", "/apis/karpenter.sh/v1/nodepools?limit=1", seconds=1)
        except ApiError:
            return True

    try:
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            if hangs:
                port.listen()
            client = {"url": f"https://127.0.0.1:{port.getsockname()[1]}"}
            convert(strategy="Webhook", webhook={"conversionReviewVersions": ["v1"], "clientConfig": client})
            wait_for(is_broken, "the list to break")
            yield
    finally:
        convert(strategy="None", webhook=None)


@pytest.mark.parametrize("hangs", [False, True], ids=["down", "hanging"])
def test_a_broken_conversion_webhook_stops_nothing(plane, account, hangs):
    server = WebhookServer(*account, command=patched("fleet_watch.GRACE_SECONDS = 0.5"))
    with node_pools(plane, "v1beta1", "v1") as put:
        put("gpu")
        try:
            with conversion_webhook(plane, hangs):
                server.start()
                assert "karpenter" in verdict(server)
                wait_for(lambda: state_of(server, "karpenter") == "failing", "the state")
                assert "source-not-read" in events(server)
                if not hangs:
                    done = cli("fleet", *account, "-o", "yaml")
                    assert (done.exit_code, yaml.safe_load(done.stdout)["sources"]["failing"]) == (0, ["karpenter"])
                    assert "nodepools cannot be listed" in done.stderr
            wait_for(lambda: state_of(server, "karpenter") == "read", "the source to recover")
            assert "source-not-read-cleared" in events(server)
        finally:
            server.__exit__()


def test_a_source_through_its_states(plane, account, tmp_path):
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/gpu-policy"
    rules, file = plane.api.find(role)["rules"], tmp_path / "policy.yaml"

    def grant(wanted):
        plane.api.call("PATCH", role, {"rules": wanted}, content_type="application/merge-patch+json")

    def becomes(state):
        wait_for(lambda: state_of(server, "karpenter") == state, state)

    grant([rule for rule in rules if rule["apiGroups"] != ["karpenter.sh"]])
    file.write_text(policy_text())
    with WebhookServer(*account, "--policy", file, command=patched("")) as server:
        # The API server would answer 403 here too, but there is nothing to be kept from.
        assert (state_of(server, "karpenter"), verdict(server)) == ("absent", "refused")
        with node_pools(plane, "v1beta1") as put:
            becomes("forbidden")
            wait_for(lambda: "karpenter" in verdict(server), "fit to be unknown")
            assert "you may not list nodepools" in cli("fleet", *account).stderr
            grant(rules)
            becomes("read")
            put("odd", template={"spec": {"startupTaints": "booting"}})
            wait_for(lambda: "NodePool odd" in verdict(server), "the pool to be seen")
            assert state_of(server, "karpenter") == "read"
            file.write_text(policy_text(ignoreSources=["karpenter"]))
            becomes("ignored")
            wait_for(lambda: verdict(server) == "refused", "the source not to count")
            assert "NodePool" not in cli("fleet", *account, "--policy", file).stderr
            put("odd")
            file.write_text(policy_text())
            becomes("read")
        becomes("absent")
        assert "fault" not in events(server)


def test_an_object_that_cannot_be_read_fails_its_source(plane, account):
    define_kind(plane, "kueue.x-k8s.io", "ClusterQueue", scope="Cluster", version="v1beta1")
    plane.apply(
        {"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "ClusterQueue", "metadata": {"name": "odd"}, "spec": "odd"}
    )
    try:
        with WebhookServer(*account) as server:
            assert (state_of(server, "queues"), verdict(server)) == ("failing", "refused")
            assert "ClusterQueue odd cannot be read (spec must be a mapping" in server.process.log.read_text()
        assert "ClusterQueue odd cannot be read" in cli("fleet", *account).stderr
    finally:
        plane.kubectl("delete", "crd", "clusterqueues.kueue.x-k8s.io")


def test_stored_shapes_that_hang_do_not_hold_up_readiness(account):
    """The API server cannot be made to hang on one ConfigMap."""
    hang = (
        "import time; pages = api.Api.pages; fleet_watch.GRACE_SECONDS = 0.5\n"
        "api.Api.pages = lambda *a, **k: time.sleep(600) if 'shapes' in str(k) else pages(*a, **k)"
    )
    with WebhookServer(*account, command=patched(hang)) as server:
        assert "remembered-shapes" in verdict(server)


def test_only_a_change_of_a_kept_field_gives_a_new_mapping(plane, monkeypatch):
    """The watch's steps are taken by hand here, against the real API server."""
    changes, (karpenter,) = [], (source for source in SOURCES if source.name == "karpenter")
    collection = karpenter.collections[0]
    watch = source_watch._CollectionWatch(
        plane.api, Discovery(plane.api), collection, lambda: False, lambda: changes.append(1)
    )
    monkeypatch.setattr(watch, "_follow", lambda version: None)

    def listed():
        watch._attempt()
        return watch.read().objects.get(collection)

    with node_pools(plane, "v1beta1") as put:
        put("gpu")
        first = wait_for(listed, "the list")
        changes.clear()
        put("gpu", disruption={"consolidateAfter": "1m"})
        assert (listed() is first, changes) == (True, [])
        put("other")
        second = listed()
        assert (list(first), list(second), second["gpu"] is first["gpu"]) == (["gpu"], ["gpu", "other"], True)


def test_absent_kinds_share_one_request(plane, monkeypatch):
    asked, find, discovery = [], plane.api.find, Discovery(plane.api)
    monkeypatch.setattr(plane.api, "find", lambda path, seconds: asked.append(path) or find(path))
    monkeypatch.setattr("webhook.cluster.discovery.FRESH_SECONDS", 600)
    wait_for(lambda: not re.search(r"karpenter\.sh|kueue", str(find("/apis"))), "discovery to forget earlier tests")
    custom = [c for source in SOURCES for c in source.collections if c.group.endswith((".sh", ".x-k8s.io"))]
    assert {discovery.api_version(collection) for collection in custom * 3} == {None}
    assert asked == ["/apis"]


@pytest.fixture
def config_map(plane):
    def put(name, data):
        metadata = {"name": name, "namespace": "gpu-policy"}
        plane.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    yield put
    plane.api.call("DELETE", HOME)


def last_good(plane):
    return (plane.api.find(f"{HOME}/gpu-policy-last-good") or {}).get("data")


def test_a_new_replica_starts_from_the_last_good_policy(plane, account, config_map):
    three = pod(limits={GPU: 3})
    config_map("gpu-policy", {"policy.yaml": policy_text()})
    with WebhookServer(*account, "--policy-from-cluster") as server:
        config_map("gpu-policy", {"policy.yaml": POLICY})
        wait_for(lambda: last_good(plane) == {"version": "1", "policy.yaml": POLICY}, "the copy")
        for fault in (
            lambda: config_map("gpu-policy", {"policy.yaml": "mode: ["}),
            lambda: plane.api.call("DELETE", f"{HOME}/gpu-policy"),
        ):
            fault()
            server.stop()
            server.start()
            assert "[too-many-gpus]" in server.review("/validate", three)["status"]["message"]
            assert server.metric("gpu_policy_policy_valid") == 0
            done = cli("check", "-", *account, stdin=json.dumps(three))
            assert ("too-many-gpus" in done.stdout, "the last good policy" in done.stderr) == (True, True)

        plane.api.call("DELETE", f"{HOME}/gpu-policy-last-good")
        wait_for(lambda: last_good(plane), "the copy to be put back")
        config_map("gpu-policy", {"policy.yaml": policy_text()})
        wait_for(lambda: policy().revision in server.get("/metrics")[1], "the mended policy")
        assert server.metric("gpu_policy_policy_valid") == 1


def test_version_1_of_the_copy_opens_and_a_later_one_is_left_alone(plane, account, config_map):
    config_map("gpu-policy-last-good", LAST_GOOD_VERSION_1)
    with WebhookServer(*account, "--policy-from-cluster") as server:
        assert 'mode="warn"' in server.get("/metrics")[1]
        later = LAST_GOOD_VERSION_1 | {"version": "2"}
        config_map("gpu-policy-last-good", later)
        done = cli("serve", *account, "--policy-from-cluster")
        assert (done.exit_code, "there is no such ConfigMap" in done.stderr) == (2, True)
        config_map("gpu-policy", {"policy.yaml": POLICY})
        wait_for(lambda: "policy-not-saved" in events(server), "the log line")
        assert (last_good(plane), server.metric("gpu_policy_last_good_policy_saved")) == (later, 0)


def test_a_replica_is_ready_only_while_the_ca_bundle_trusts_it(plane, account, tmp_path):
    def publish(bundle):
        value = base64.b64encode(bundle).decode()
        patch = [{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": value}]
        plane.kubectl("patch", "validatingwebhookconfiguration", "gpu-policy", "--type=json", "-p", json.dumps(patch))

    cli("certs", "--cert-dir", tmp_path, "--host", "127.0.0.1")
    with WebhookServer(*account) as server:
        try:
            server.register(plane)
            assert server.get("/readyz")[0] == 200
            other, ours = (tmp_path / "ca.crt").read_bytes(), (server.cert_dir / "ca.crt").read_bytes()
            publish(other)
            wait_for(lambda: "caBundle does not trust" in server.get("/readyz")[1], "the replica to say so")
            assert (server.get("/readyz")[0], server.metric("gpu_policy_ready")) == (503, 0)
            wait_for(lambda: "certificate-not-trusted" in events(server), "the log line")
            publish(other + ours)
            server.wait_until_ready()
        finally:
            plane.kubectl("delete", CONFIGURATIONS, "--all")
