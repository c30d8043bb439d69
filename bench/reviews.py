"""Reviews a second against OPA, on 20 and on 5,000 nodes. Each server has the same one core, in turn."""

import argparse
import base64
import json
import statistics
import tempfile
import urllib.request
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import jsonpatch

from bench import samples
from bench.wrk import cores, rate
from dev.process import Process, free_port
from dev.programs import program
from dev.webhook_server import GPU_POLICY, WebhookServer, review_of

ROUNDS, SECONDS = 5, 2


def start_ours(folder: Path, count: int) -> WebhookServer:
    nodes = folder / f"nodes-{count}.json"
    nodes.write_text(json.dumps({"kind": "List", "items": [samples.node(number) for number in range(count)]}))
    return WebhookServer(
        "--policy", folder / "policy.yaml", "--nodes", nodes, command=("taskset", "-c", cores()[0], *GPU_POLICY)
    )


def start_opa(folder: Path, ours: WebhookServer, port: int, rego: Path) -> Process:
    nodes = [
        {
            "labels": node["metadata"]["labels"],
            "taints": node["spec"]["taints"],
            "allocatable": node["status"]["allocatable"],
        }
        for node in map(samples.node, range(20))
    ]
    (folder / "data.json").write_text(json.dumps({"nodes": nodes}))
    tls = (f"--tls-cert-file={ours.cert_dir}/tls.crt", f"--tls-private-key-file={ours.cert_dir}/tls.key")
    flags = ("--server", "--skip-version-check", "--log-level=error", f"--addr=127.0.0.1:{port}", *tls)
    command = [
        "taskset",
        "-c",
        cores()[0],
        program("opa"),
        "run",
        *flags,
        rego.resolve(),
        "data.json",
    ]
    return Process(command, folder / f"opa-{port}.log")


def opa_allows(url: str, ours: WebhookServer, pod: samples.Json) -> bool | None:
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=ours.tls())
    )
    try:
        with opener.open(url, json.dumps(review_of(pod)).encode(), timeout=10) as response:
            return bool(json.load(response)["response"]["allowed"])
    except OSError:
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default=Path(__file__).with_name("peer.rego"), help="What OPA runs.")
    peer = parser.parse_args().peer
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "policy.yaml").write_text(samples.POLICY)
        small, large = (stack.enter_context(start_ours(folder, count)) for count in (20, 5000))
        port = free_port()
        opa, opa_url = start_opa(folder, small, port, peer), f"https://127.0.0.1:{port}/"
        stack.callback(opa.stop)
        fresh = samples.pod(2)
        placed = jsonpatch.apply_patch(fresh, json.loads(base64.b64decode(small.review("/mutate", fresh)["patch"])))
        pods = {"admitted": placed, "refused": samples.pod(16)}
        opa.wait_until(lambda: opa_allows(opa_url, small, placed), "OPA")
        for name, pod in pods.items():
            verdicts = {
                opa_allows(opa_url, small, pod),
                *(server.review("/validate", pod)["allowed"] for server in (small, large)),
            }
            assert verdicts == {name == "admitted"}, f"the servers disagree on the {name} pod"

        runs = {("mutations", "admitted"): (small.url + "/mutate", fresh, False)}
        for name, pod in pods.items():
            runs["OPA", name] = (opa_url, pod, False)
            runs["20 nodes", name] = (small.url + "/validate", pod, False)
            runs["OPA, all different", name] = (opa_url, pod, True)
            runs["20 nodes, all different", name] = (small.url + "/validate", pod, True)
            runs["5,000 nodes, all different", name] = (large.url + "/validate", pod, True)
        measured = defaultdict(list)
        for _ in range(ROUNDS):  # in turn, so that a noisy moment does not fall on one side
            for key, (url, pod, all_different) in runs.items():
                measured[key].append(rate(url, pod, SECONDS, all_different))

    rates = {key: statistics.median(values) for key, values in measured.items()}
    for (what, name), value in rates.items():
        rounds = measured[what, name]
        print(f"{what + ', ' + name:38}{value:7,.0f}/s  ({min(rounds):,.0f} to {max(rounds):,.0f})")
    for ours, theirs in (
        ("20 nodes", "OPA"),
        ("20 nodes, all different", "OPA, all different"),
        ("5,000 nodes, all different", "20 nodes, all different"),
    ):
        print(
            f"{ours} against {theirs}:",
            ", ".join(f"{rates[ours, name] / rates[theirs, name]:.2f} {name}" for name in pods),
        )
    print(f"mutations against validations: {rates['mutations', 'admitted'] / rates['20 nodes', 'admitted']:.2f}")


if __name__ == "__main__":
    main()
