"""From an AdmissionReview to its answer, through the Flask application."""

import asyncio
import base64
import copy
import json
from types import SimpleNamespace

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dev.webhook_server import review_of
from tests.builders import GPU, GPU_TAINT, node, pod, policy, snapshot
from tests.cluster.helpers import workload
from webhook.server import reviews
from webhook.server import state as state_module
from webhook.server.app import create_app
from webhook.server.asgi import Adapter
from webhook.server.metrics import Metrics
from webhook.server.state import State

NODES = [node("t4", "Tesla-T4", 1, taints=[GPU_TAINT]), node("l4", "NVIDIA-L4", 2, taints=[GPU_TAINT])]


def forbid(model):
    return [{"name": f"no-{model}", "forbiddenModels": [model]}]


class Server:
    def __init__(self, **fields):
        self.state = State(policy(**fields), snapshot(*NODES), "gpu-policy")
        self.app = create_app(self.state, Metrics(self.state))
        self.client = self.app.test_client()

    def ask(self, route, obj, old=None, **request):
        update = {"operation": "UPDATE", "oldObject": old} if old else {}
        return self.client.post(route, json=review_of(obj, **update | request)).json["response"]

    def mutated(self, obj):
        return jsonpatch.apply_patch(obj, json.loads(base64.b64decode(self.ask("/mutate", obj)["patch"])))


@pytest.mark.parametrize(
    "request_fields", [{"operation": "UPDATE"}, {"operation": "DELETE", "object": None}, {"subResource": "status"}]
)
@pytest.mark.parametrize("route", ["/mutate", "/validate"])
def test_a_pod_is_judged_only_when_it_is_created(route, request_fields):
    assert Server().ask(route, pod(limits={GPU: 0.5}), **request_fields).keys() == {"uid", "allowed"}


def test_a_workload_is_never_patched():
    assert Server().ask("/mutate", workload("Job", "job", pod())).keys() == {"uid", "allowed"}


def test_mutation_refuses_only_what_validation_would_never_see():
    server = Server()
    assert not server.ask("/mutate", pod(limits={GPU: 0.5}))["allowed"]
    assert server.ask("/mutate", pod(limits={GPU: 16})).keys() == {"uid", "allowed"}
    assert not server.ask("/validate", pod(limits={GPU: 16}))["allowed"]


def test_the_requests_namespace_counts_where_the_pod_names_none():
    assert Server().ask("/validate", pod(limits={GPU: 16}), namespace="kube-system")["allowed"]


def test_audit_mode_speaks_only_in_audit_annotations():
    response = Server(mode="audit").ask("/validate", pod(limits={GPU: 16}))
    assert response.keys() == {"uid", "allowed", "auditAnnotations"}
    assert response["auditAnnotations"]["findings"] == "never-fits"


def test_warnings_keep_to_the_api_servers_limits():
    container = {"image": "x", "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}
    subject = pod("n" * 250, containers=[{**container, "name": f"{i}\n" + "c" * 300} for i in range(60)])
    warnings = Server().ask("/validate", subject)["warnings"]
    assert all(len(warning) <= 256 and warning.isprintable() for warning in warnings)
    assert sum(map(len, warnings)) <= 4096
    assert "more warnings" in warnings[-1]


def edited(obj, edit):
    new = copy.deepcopy(obj)
    edit(new)
    return new


def test_an_update_is_denied_only_for_an_error_that_it_brings():
    server, old = Server(rules=forbid("t4")), workload("Job", "job", pod(limits={GPU: 16}), suspend=True)
    scaled = server.ask("/validate", edited(old, lambda job: job["spec"].update(parallelism=3)), old)
    assert scaled["allowed"]
    assert scaled["warnings"][0].startswith("[never-fits]")
    pinned = edited(
        old, lambda job: job["spec"]["template"]["spec"].update(nodeSelector={"nvidia.com/gpu.product": "Tesla-T4"})
    )
    assert not server.ask("/validate", pinned, old)["allowed"]
    # Kueue writes its flavor in the update that unsuspends.
    assert server.ask("/validate", edited(pinned, lambda job: job["spec"].update(suspend=False)), old)["allowed"]
    assert server.ask("/validate", edited(pinned, lambda job: job["metadata"].update(deletionTimestamp="now")), old)[
        "allowed"
    ]


def test_unsuspending_does_not_hide_an_error_that_only_the_author_can_have_brought():
    server, old = Server(rules=forbid("t4")), workload("Job", "job", pod(), suspend=True)
    new = workload("Job", "job", pod(annotations={"gpu-policy/models": "t4"}), suspend=False)
    assert "[forbidden-model]" in server.ask("/validate", new, old)["status"]["message"]


def test_writing_our_annotation_does_not_keep_the_old_policy_in_force(monkeypatch):
    monkeypatch.setattr(state_module, "ANNOUNCE_SECONDS", 0)
    monkeypatch.setattr(reviews, "_SHORT_LINGER_SECONDS", 0)
    server = Server()
    on_t4, anywhere = server.mutated(pod(annotations={"gpu-policy/models": "t4"})), server.mutated(pod())
    server.state.set_policy(policy(rules=forbid("t4")))
    assert not server.ask("/validate", on_t4)["allowed"]
    assert server.ask("/validate", anywhere)["allowed"]


def test_a_template_that_moves_in_a_list_keeps_its_old_error():
    good, bad = ({"template": {"spec": pod(limits={GPU: count})["spec"]}} for count in (1, 16))
    old, new = (
        {"apiVersion": "ray.io/v1", "kind": "RayCluster", "spec": {"groups": groups}} for groups in ([good, bad], [bad])
    )
    assert Server().ask("/validate", new, old)["allowed"]
    assert not Server().ask("/validate", new)["allowed"]


def test_a_mode_switch_is_ignored_unless_it_is_turned_on():
    old, new = node("a"), node("a", labels={"ack.node.gpu.schedule": "cgpu"})
    assert Server().ask("/validate", new, old).keys() == {"uid", "allowed"}
    strict = Server(checks={"node-mode-switch": "deny"})
    assert "[node-mode-switch]" in strict.ask("/validate", new, old)["status"]["message"]
    assert strict.ask("/validate", node("a", labels={"ack.node.gpu.schedule": "default"}), old)["allowed"]


def test_a_pod_placed_just_before_a_policy_change_is_admitted_only_for_a_while(monkeypatch):
    monkeypatch.setattr(state_module, "ANNOUNCE_SECONDS", 0)
    server = Server(rules=forbid("t4"))
    placed = server.mutated(pod())
    server.state.set_policy(policy(rules=forbid("l4")))
    assert server.ask("/validate", placed)["allowed"]
    assert not server.ask("/validate", pod(annotations={"gpu-policy/models": "l4"}))["allowed"]
    monkeypatch.setattr(state_module, "LINGER_SECONDS", 0)
    server.state.forget_old_policies()
    assert not server.ask("/validate", placed)["allowed"]


@pytest.mark.parametrize(("labels", "words"), [({"team": "vision"}, "[forbidden-model]"), (None, "[not-evaluated]")])
def test_a_namespace_that_the_watch_has_not_brought_is_looked_up_once(labels, words):
    """A real watch is too quick to lose this race on demand."""
    server = Server(rules=[{**forbid("t4")[0], "match": {"namespaceSelector": {"matchLabels": {"team": "vision"}}}}])
    asked, sent = [], []
    server.state.watch = SimpleNamespace(namespaces={}, look_up_namespace=lambda name: asked.append(name) or labels)
    body = json.dumps(review_of(pod(namespace="new", nodeName="t4"))).encode()

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        sent.append(message)

    asyncio.run(
        Adapter(server.app, server.state)(
            {"type": "http", "method": "POST", "path": "/validate", "headers": []}, receive, send
        )
    )
    assert asked == ["new"]
    assert words in sent[1]["body"].decode()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "spec", "key", GPU]), inner, max_size=3)
    ),
    max_leaves=5,
)
RICH_POD = pod(
    labels={"a": "b"}, annotations={"gpu-policy/models": "l4"}, tolerations=[{"key": "a"}], nodeSelector={"a": "b"}
)
SUBJECTS = [
    RICH_POD,
    workload("Job", "job", RICH_POD),
    node("a"),
    {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "gpu-policy", "namespace": "gpu-policy"},
        "data": {"policy.yaml": "a"},
    },
]
FUZZED = Server(rules=forbid("t4"), checks={"node-mode-switch": "deny"})


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


@settings(max_examples=600)
@given(st.data(), st.sampled_from(SUBJECTS), st.sampled_from(["/mutate", "/validate"]), st.booleans())
def test_no_damage_to_a_review_gives_a_500(data, subject, route, update):
    review = json.loads(
        json.dumps(review_of(subject, **{"operation": "UPDATE", "oldObject": subject} if update else {}))
    )
    for _ in range(data.draw(st.integers(1, 2))):
        spots = list(places(review))
        parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        parent[key] = data.draw(JSON)
    answer = FUZZED.client.post(route, json=review)
    assert answer.status_code in (200, 400)
    assert answer.status_code == 400 or answer.json["response"]["uid"] == review["request"]["uid"]
