"""The running server, spoken to directly: bad input, slow clients, reloads and shutdown."""

import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from dev.process import wait_for
from dev.programs import ROOT
from dev.webhook_server import GPU_POLICY, WebhookServer, gpu_policy, review_of
from tests.builders import GPU, pod, policy_text

FLEET = ROOT / "examples/fleet.yaml"
GOOD = json.dumps(review_of(pod())).encode()
T4 = pod(annotations={"gpu-policy/models": "t4"}, tolerations=[{"operator": "Exists"}], nodeName="t4-1")
NO_T4 = policy_text(rules=[{"name": "no-t4", "forbiddenModels": ["t4"]}])


@pytest.fixture(scope="module")
def server():
    with WebhookServer("--nodes", FLEET) as started:
        yield started


def connect(server):
    return http.client.HTTPSConnection("127.0.0.1", server.port, context=server.tls(), timeout=30)


def post(server, body, route="/mutate", method="POST"):
    with closing(connect(server)) as connection:
        connection.request(method, route, body)
        response = connection.getresponse()
        return response.status, response.read()


def nested(depth):
    return GOOD.replace(b'"spec": {', b'"spec": {"x": ' + b"[" * depth + b"]" * depth + b",")


@pytest.mark.parametrize("route", ["/mutate", "/validate"])
@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        pytest.param(b"", 400, b"empty", id="empty"),
        pytest.param(b"\xff{", 400, b"not JSON", id="not JSON"),
        pytest.param(b"[]", 400, b"not an AdmissionReview", id="a list"),
        pytest.param(GOOD.replace(b"k8s.io/v1", b"k8s.io/v1beta1"), 400, b"not an AdmissionReview", id="v1beta1"),
        pytest.param(GOOD.replace(b'"uid"', b'"id"'), 400, b"uid", id="no uid"),
        pytest.param(nested(500), 400, b"nested", id="deep"),
        pytest.param(nested(50_000), 400, b"not JSON", id="very deep"),
        pytest.param(nested(500_000), 400, b"lists and mappings", id="too many lists"),
        pytest.param(GOOD + b" " * 7 * 2**20, 413, b"7 MiB", id="oversize"),
        pytest.param([b" " * 2**20] * 8, 413, b"7 MiB", id="oversize in chunks"),
    ],
)
def test_a_bad_body_gets_a_4xx_that_says_why(server, route, body, status, words):
    answer = post(server, body, route)
    assert answer[0] == status
    assert words in answer[1]


def test_chunked_and_large_bodies_work(server):
    expected = post(server, GOOD)
    assert expected[0] == 200
    assert post(server, iter([GOOD[:50], GOOD[50:]])) == expected
    assert post(server, GOOD + b" " * 6 * 2**20) == expected


def test_routes(server):
    assert [post(server, None, route, "GET")[0] for route in ("/healthz", "/readyz", "/metrics", "/mutate", "/")] == [
        200,
        200,
        200,
        405,
        404,
    ]
    assert post(server, GOOD, "/validate?timeout=10s")[0] == 200
    assert server.get("/mutate")[0] == 404  # reviews are not served without TLS


def test_idle_and_slow_connections_hold_nobody_up(server):
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))  # no handshake
            stack.enter_context(socket.create_connection(("127.0.0.1", server.metrics_port)))
            stack.enter_context(closing(connect(server))).connect()  # parked, as Go parks its spares
            slow = stack.enter_context(closing(connect(server)))
            slow.request("POST", "/mutate", GOOD[:20], {"Content-Length": str(len(GOOD))})
        assert post(server, GOOD)[0] == 200
        assert server.get("/readyz")[0] == 200
        slow.send(GOOD[20:])
        assert slow.getresponse().status == 200


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_closed_connections_give_their_memory_back():
    with WebhookServer("--nodes", FLEET) as server:
        before = server.memory()
        assert {post(server, GOOD)[0] for _ in range(1000)} == {200}
        assert server.memory() - before < 30  # each holds over 50 kB until it is collected


def test_refusals_and_mutations_are_logged_as_text_without_the_environment(server):
    subject = pod('evil\n{"event":"forged"}\x1b[2J', limits={GPU: 16})
    subject["spec"]["containers"][0]["env"] = [
        {"name": "TOKEN", "value": "s3cret"},
        {"name": "NVIDIA_VISIBLE_DEVICES", "value": "GPU-s3cret"},
    ]
    before = len(server.log_lines())
    server.review("/mutate", subject)
    response = server.review("/validate", subject)
    server.review("/mutate", pod("fine"))
    server.review("/validate", pod(limits={"cpu": 1}))
    refusal, mutation = wait_for(lambda: len(lines := server.log_lines()[before:]) >= 2 and lines, "the log")
    assert (refusal["result"], [finding["code"] for finding in refusal["findings"]]) == (
        "denied",
        ["visible-devices", "never-fits"],
    )
    assert (mutation["result"], mutation["object"]) == ("patched", "Pod default/fine")
    assert "s3cret" not in server.process.log.read_text()
    assert "\x1b" not in response["status"]["message"]
    assert all(warning.isprintable() for warning in response["warnings"])
    assert server.metric('gpu_policy_findings_total{code="never-fits",rule="",severity="error"}') >= 1


def test_a_bug_gives_a_500_and_a_log_line():
    fault = (
        "from webhook.engine.engine import Engine; Engine.judge_pod = lambda *_: {}['s3cret']; "
        "from webhook.cli.main import main; main()"
    )
    with WebhookServer(command=(sys.executable, "-c", fault)) as server:
        assert [post(server, GOOD, route)[0] for route in ("/mutate", "/validate")] == [500, 500]
        assert wait_for(
            lambda: [line["exception"] for line in server.log_lines() if line["event"] == "fault"][1:], "the log"
        ) == ["KeyError"]
        assert server.metric('gpu_policy_reviews_total{result="error",webhook="validate"}') == 1


def test_the_policy_follows_a_symlink_swap_and_survives_a_bad_edit(tmp_path):
    def swap(name, text):
        """As the kubelet updates a ConfigMap volume."""
        (tmp_path / name).mkdir()
        (tmp_path / name / "policy.yaml").write_text(text)
        (tmp_path / "..next").symlink_to(name)
        (tmp_path / "..next").rename(tmp_path / "..data")

    swap("first", policy_text())
    (tmp_path / "policy.yaml").symlink_to("..data/policy.yaml")
    with WebhookServer("--policy", tmp_path / "policy.yaml", "--nodes", FLEET) as server:
        assert server.review("/validate", T4)["allowed"]
        swap("second", NO_T4)
        wait_for(lambda: not server.review("/validate", T4)["allowed"], "the new policy")
        swap("third", policy_text(mode="enforec"))
        wait_for(lambda: server.metric("gpu_policy_policy_valid") == 0, "the failure")
        assert server.metric("gpu_policy_policy_load_failures_total") == 1
        assert "policy.yaml:4: mode cannot be" in next(
            line["error"] for line in server.log_lines() if line["event"] == "policy-not-loaded"
        )
        assert not server.review("/validate", T4)["allowed"]
        swap("fourth", NO_T4)
        wait_for(lambda: server.metric("gpu_policy_policy_valid") == 1, "the repair")


def test_a_new_pair_is_served_and_a_bad_one_is_not(tmp_path):
    with WebhookServer() as server:

        def served():
            return ssl.get_server_certificate(("127.0.0.1", server.port))

        def complaints():
            return [line["error"] for line in server.log_lines() if line["event"] == "certificate-not-loaded"]

        first = served()
        gpu_policy("certs", "--cert-dir", tmp_path, "--host", "127.0.0.1")
        new = (tmp_path / "tls.crt").read_text()
        for content, complaint in (
            (new[:200], "the certificate is not complete PEM"),
            (new, "the key does not belong to the certificate"),
        ):
            (server.cert_dir / "tls.crt").write_text(content)
            wait_for(lambda complaint=complaint: complaint in complaints(), complaint)
            assert served() == first
        (server.cert_dir / "tls.key").write_bytes((tmp_path / "tls.key").read_bytes())
        wait_for(lambda: served() == new, "the new pair")


def test_an_odd_path_is_not_found(server):
    assert post(server, GOOD, "/%ff%e2%82%ac")[0] == 404


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_neither_sighup_nor_a_dead_worker_brings_an_old_policy_back(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(policy_text())
    with WebhookServer("--nodes", FLEET, "--policy", path) as server:
        path.write_text(NO_T4)
        wait_for(lambda: not server.review("/validate", T4)["allowed"], "the edit")
        server.process.popen.send_signal(signal.SIGHUP)
        os.kill(first := server.worker(), signal.SIGKILL)
        wait_for(lambda: server.worker() not in (first, None), "a new worker")
        assert not server.review("/validate", T4)["allowed"]

        os.kill(second := server.worker(), signal.SIGSEGV)
        wait_for(lambda: server.metric("gpu_policy_worker_deaths_total") == 2, "both deaths to be counted")
        said = [line.get("message", line["event"]) for line in server.log_lines()]
        assert (said.count("worker-died"), f"Worker (pid:{second}) was sent SIGSEGV!" in said) == (2, True)

        path.write_text("rules: [")
        os.kill(server.worker(), signal.SIGKILL)
        assert server.process.popen.wait(60) != 0
        assert "policy-not-loaded" in [line["event"] for line in server.log_lines()]


def test_sigterm_drains():
    with WebhookServer("--drain-seconds=5") as server, closing(connect(server)) as in_flight:
        in_flight.request("POST", "/mutate", GOOD[:20], {"Content-Length": str(len(GOOD))})
        server.process.popen.send_signal(signal.SIGTERM)
        wait_for(lambda: server.get("/readyz") == (503, "shutting down\n"), "the drain")
        assert post(server, GOOD)[0] == 200
        in_flight.send(GOOD[20:])
        response = in_flight.getresponse()
        assert (response.status, response.getheader("Connection")) == (200, "close")
        assert server.process.popen.wait(60) == 0


def test_what_stops_it_from_starting_is_said_clearly(server, tmp_path):
    (tmp_path / "policy.yaml").write_text(policy_text(rule=[]))
    certs = f"--cert-dir={server.cert_dir}"
    for flags, words in (
        ([certs, f"--policy={tmp_path}/policy.yaml"], 'policy.yaml:4: unknown field "rule". Did you mean rules?'),
        ([f"--cert-dir={tmp_path}"], "Make it with `gpu-policy certs"),
        ([certs, f"--bind=127.0.0.1:{server.port}"], "cannot be listened on"),
        ([certs, f"--kubeconfig={tmp_path}/policy.yaml"], "no usable kubeconfig"),
    ):
        done = subprocess.run([*GPU_POLICY, "serve", *flags], capture_output=True, text=True, timeout=60, check=False)
        assert done.returncode == 2
        assert words in done.stderr
        assert "Traceback" not in done.stderr
