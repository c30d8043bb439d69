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

ROUNDS, SECONDS = 7, 1
OURS, MARK = "20 nodes", "77777777"


def start_ours(folder: Path, count: int, checkout: Path | None = None) -> WebhookServer:
    """Returns a server for so many nodes. It runs this checkout's code, unless it is given another."""
    nodes = folder / f"nodes-{count}.json"
    nodes.write_text(json.dumps({"kind": "List", "items": [samples.node(number) for number in range(count)]}))
    other = ("env", "--chdir", str(checkout), f"PYTHONPATH={checkout.resolve()}") if checkout else ()
    command = (*other, "taskset", "-c", cores()[0], *GPU_POLICY)
    return WebhookServer("--policy", folder / "policy.yaml", "--nodes", nodes, command=command)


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


def placed(server: WebhookServer, pod: samples.Json) -> samples.Json:
    return jsonpatch.apply_patch(pod, json.loads(base64.b64decode(server.review("/mutate", pod)["patch"])))


def varied_pods(server: WebhookServer) -> dict[str, tuple[samples.Json, str]]:
    """Returns each pod to validate, with the number in it that differs from one request to the next."""
    replica, choosy = samples.pod(2), samples.pod(2)
    replica["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = f"train-{MARK}"
    elsewhere = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [f"node-{MARK}"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [elsewhere]}]}
    choosy["spec"]["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    return {
        "the same, admitted": (placed(server, samples.pod(2)), ""),
        "the same, refused": (samples.pod(16), ""),
        "other memory, admitted": (placed(server, samples.pod(2)), samples.MEMORY),
        "other memory, refused": (samples.pod(16), samples.MEMORY),
        "other labels, admitted": (placed(server, replica), MARK),
        "other affinity, admitted": (placed(server, choosy), MARK),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default=Path(__file__).with_name("peer.rego"), help="What OPA runs.")
    parser.add_argument("--baseline", type=Path, help="A checkout of another release, to compare with too.")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "policy.yaml").write_text(samples.POLICY)
        ours = stack.enter_context(start_ours(folder, 20))
        servers = {OURS: ours, "5,000 nodes": stack.enter_context(start_ours(folder, 5000))}
        if options.baseline:
            servers["baseline"] = stack.enter_context(start_ours(folder, 20, options.baseline))
        port = free_port()
        opa, opa_url = start_opa(folder, ours, port, options.peer), f"https://127.0.0.1:{port}/"
        stack.callback(opa.stop)
        pods = varied_pods(ours)
        opa.wait_until(lambda: opa_allows(opa_url, ours, placed(ours, samples.pod(2))), "OPA")
        for name, (pod, _) in pods.items():
            verdicts = {
                opa_allows(opa_url, ours, pod),
                *(s.review("/validate", pod)["allowed"] for s in servers.values()),
            }
            assert verdicts == {name.endswith("admitted")}, f"the servers disagree on a pod: {name}"

        urls = {name: server.url + "/validate" for name, server in servers.items()} | {"OPA": opa_url}
        measured, mutations = defaultdict(list), []
        for _ in range(ROUNDS):  # in turn, so that a noisy moment does not fall on one side
            mutations.append(rate(ours.url + "/mutate", samples.pod(2), SECONDS))
            for name, (pod, varied) in pods.items():
                for server, url in urls.items():
                    measured[name, server].append(rate(url, pod, SECONDS, varied))

    def ratio(name: str, server: str) -> float:
        """Returns the median of the rounds' own ratios, which a slow minute on the host does not move."""
        return statistics.median(a / b for a, b in zip(measured[name, OURS], measured[name, server], strict=True))

    others = [server for server in urls if server != OURS]
    print(f"{'validations a second':26}{OURS:>10}" + "".join(f"{server:>14}{'ratio':>7}" for server in others))
    for name in pods:
        rest = (f"{statistics.median(measured[name, server]):14,.0f}{ratio(name, server):7.2f}" for server in others)
        print(f"{name:26}{statistics.median(measured[name, OURS]):10,.0f}" + "".join(rest))
    print(f"mutations of the same pod: {statistics.median(mutations):,.0f}")


if __name__ == "__main__":
    main()
