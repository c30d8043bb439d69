"""Reservations, exceptions and shares in `lint`, `explain` and `audit`, and in a server as midnight passes."""

import calendar
import json
import time

import pytest

from dev.webhook_server import review_of
from tests.builders import cli, pod, policy, policy_text, snapshot, write
from tests.engine.judging import rule, wants
from tests.engine.test_teams import ANYWHERE, EXCEPTED, GUARDED, NLP, NODES, RESERVED
from webhook.server.app import create_app
from webhook.server.metrics import Metrics
from webhook.server.state import State

JOBS_ONLY = {"podSelector": {"matchExpressions": [{"key": "job-name", "operator": "Exists"}]}}


@pytest.fixture
def run(tmp_path):
    def command(name, fields, *objects, output=()):
        inputs = [write(tmp_path / "input.yaml", *objects)] if objects else []
        nodes = write(tmp_path / "nodes.yaml", *NODES)
        return cli(name, *inputs, "--policy", "-", "--nodes", nodes, *output, stdin=policy_text(**fields)).stdout

    return command


def until(day):
    return {**EXCEPTED, "exceptions": [EXCEPTED["exceptions"][0] | {"until": day}]}


def sets(name, namespaces, **settings):
    return {"name": name, "match": {"namespaces": namespaces}, "set": settings}


def zone(name):
    return [{"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": [name]}]}]


@pytest.mark.parametrize(
    ("code", "field", "faulty", "sound"),
    [
        ("ended-exception", "exceptions[0].until", until("2020-01-01"), until("2999-01-01")),
        ("service-deadline", "rules[0].maxRuntime", rule(maxRuntime="8h"), rule(maxRuntime="8h", match=JOBS_ONLY)),
        ("untolerated-taint", "tolerations", {"reservations": [NLP]}, RESERVED),
        (
            "empty-reservation",
            "reservations[0].nodes",
            {"reservations": [NLP | {"nodes": {"matchLabels": {"lab": "npl"}}}]},
            RESERVED,
        ),
        (
            "author-labels",
            "reservations[0].owners.podSelector",
            {"reservations": [NLP | {"owners": JOBS_ONLY}]},
            {"reservations": [NLP | {"owners": JOBS_ONLY | NLP["owners"]}]},
        ),
        (
            "shadowed-setting",
            "rules[1].set.nodeSelectorTerms",
            {"rules": [sets("a", ["a*"], nodeSelectorTerms=zone("a")), sets("b", ["*b"], nodeSelectorTerms=zone("b"))]},
            {"rules": [sets("a", ["a*"], nodeSelectorTerms=zone("a")), sets("b", ["b*"], nodeSelectorTerms=zone("b"))]},
        ),
        (
            "shadowed-setting",
            "rules[1].set.schedulerName",
            {"rules": [sets("a", ["*"], schedulerName="volcano"), sets("b", ["b"], schedulerName="kai")]},
            {"rules": [sets("a", ["*"], schedulerName="volcano"), sets("b", ["b"], schedulerName="volcano")]},
        ),
    ],
)
def test_lint(run, code, field, faulty, sound):
    def found(fields):
        findings = json.loads(run("lint", fields, output=("-o", "json")))["findings"]
        return [finding["field"] for finding in findings if finding["code"] == code]

    assert (found(faulty), found(sound)) == ([field], [])


def test_explain(run):
    assert 'reserved for "nlp-lab"' in run("explain", RESERVED, pod(), output=("--all-nodes",))
    assert 'It may use the nodes that are reserved for "nlp-lab".' in run("explain", RESERVED, pod(namespace="lab-nlp"))
    assert 'An exception lifts "team" until 2999-01-01: launch' in run(
        "explain", until("2999-01-01"), pod(namespace="ads")
    )
    assert "activeDeadlineSeconds 60" in run("explain", rule(maxRuntime="1m"), pod())
    assert "guardOrdinaryPods adds" in run("explain", GUARDED, pod(limits={}))


def test_audit(run):
    assert "loses nlp (h100)" in run("audit", RESERVED, pod(tolerations=ANYWHERE))
    assert "loses nlp, shared" in run("audit", GUARDED, pod(limits={}, tolerations=ANYWHERE))
    assert "activeDeadlineSeconds is 60 (was unset)" in run("audit", rule(maxRuntime="1m"), pod())
    on_t4 = pod(namespace="ads", annotations=wants(models="t4"))
    assert "refused" in run("audit", until("2020-01-01"), on_t4)
    assert "refused" not in run("audit", until("2999-01-01"), on_t4)


def test_an_exception_ends_in_a_running_server_without_a_reload(monkeypatch):
    midnight = calendar.timegm((2027, 3, 2, 0, 0, 0))
    monkeypatch.setattr(time, "time", lambda: midnight - 1)
    state = State(policy(**EXCEPTED), snapshot(*NODES), "gpu-policy")
    client = create_app(state, Metrics(state)).test_client()
    review = review_of(pod(namespace="ads", annotations=wants(models="t4"), nodeName="shared"))

    assert client.post("/validate", json=review).json["response"]["allowed"]
    monkeypatch.setattr(time, "time", lambda: midnight)
    assert "ended on 2027-03-01" in client.post("/validate", json=review).json["response"]["status"]["message"]
