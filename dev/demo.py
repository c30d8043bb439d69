"""`make demo`: applies the example pods to a throwaway control plane, and shows what becomes of each."""

import json
import subprocess
import sys

from dev.control_plane import ControlPlane
from dev.packing import show_packing
from dev.practice import interrupt_on_signals, keep_up
from dev.process import wait_for
from dev.programs import ROOT, Unavailable, program
from dev.webhook_server import GPU_POLICY, WebhookServer

EXAMPLES = ROOT / "examples"
POLICY, FLEET = EXAMPLES / "policy.yaml", EXAMPLES / "fleet.yaml"
PODS = ("any-gpu", "h100", "no-gpu", "too-big", "half-gpu", "typo", "forbidden")
KARPENTER_CRDS = ROOT / "dev/karpenter-crds.yaml"
NODE_POOL, UNDER_THE_POOL = "karpenter/nodepool", ("karpenter/from-zero", "karpenter/over-limit")
DRA = EXAMPLES / "dra.yaml"


def _introduce(name: str, command: str) -> str:
    path = f"examples/{name}.yaml"
    print(f"\n{(ROOT / path).read_text().splitlines()[0]}\n$ {command} {path}", flush=True)
    return path


def _apply(plane: ControlPlane, name: str) -> tuple[str, str] | None:
    """The name of an admitted pod, and what was added to it."""
    done = plane.kubectl("apply", "-f", ROOT / _introduce(name, "kubectl apply -f"), "-o", "json", check=False)
    print(done.stderr.replace(f"{ROOT}/", ""), end="")
    if done.returncode:
        return None
    metadata = json.loads(done.stdout)["metadata"]
    added = json.loads(metadata["annotations"].get("gpu-policy/applied", "{}")).get("added", ["nothing"])
    return metadata["name"], ", ".join(added)


def on_a_control_plane(keep: bool) -> None:
    print("Starting etcd, kube-apiserver, kube-scheduler and the webhook on 127.0.0.1 ...", flush=True)
    with ControlPlane(scheduler=True, controllers=True) as plane:
        plane.kubectl("create", "-f", FLEET, "-f", DRA, "-f", KARPENTER_CRDS)
        plane.kubectl("wait", "--for=condition=Established", "-f", KARPENTER_CRDS)
        # The commands look for the policy where an install keeps it.
        plane.kubectl("create", "namespace", "gpu-policy")
        plane.kubectl("create", "configmap", "gpu-policy", "--namespace=gpu-policy", f"--from-file={POLICY}")
        with WebhookServer("--policy", POLICY, "--kubeconfig", plane.kubeconfig) as server:
            server.register(plane, "--policy", POLICY)
            print(f"\n$ kubectl get nodes\n{_nodes(plane)}\n$ cat examples/policy.yaml\n{POLICY.read_text()}", end="")
            for name in PODS:
                if admitted := _apply(plane, f"pods/{name}"):
                    pod, added = admitted
                    print(f"pod/{pod} is bound to {plane.bound_node(pod)}; added: {added}")
            _claim(plane)
            print(plane.kubectl("apply", "-f", ROOT / _introduce(NODE_POOL, "kubectl apply -f")).stdout, end="")
            probe = ("apply", "--dry-run=server", "-f", EXAMPLES / f"{UNDER_THE_POOL[0]}.yaml")
            wait_for(lambda: plane.kubectl(*probe, check=False).returncode == 0, "the webhook to see the NodePool")
            for name in UNDER_THE_POOL:
                if admitted := _apply(plane, name):
                    print("pod/{} waits for Karpenter, which does not run here; added: {}".format(*admitted))
            show_packing()
            _pending(plane)
            print("\nThere is no kubelet here, so pods are bound to nodes but never run.")
            if keep:
                print("Next, try `gpu-policy fleet`, or `kubectl apply -f examples/pods/too-big.yaml` after an edit.")
                keep_up(plane)
    print("\nEverything is stopped and removed.")


def _pending(plane: ControlPlane) -> None:
    """Adds a Job for which the cards are taken, and shows why it and all else that was admitted does not run."""
    print("\nThe rest is in the first cluster again.")
    print(plane.kubectl("apply", "-f", ROOT / _introduce("waiting", "kubectl apply -f")).stdout, end="")

    def is_looked_at() -> bool:
        pods = list(plane.api.items("/api/v1/pods"))
        return any("ownerReferences" in p["metadata"] for p in pods) and all(
            p["status"].get("conditions") for p in pods
        )

    wait_for(is_looked_at, "the scheduler to look at every pod")
    print("\n# What was admitted, and does not run?\n$ gpu-policy pending", flush=True)
    subprocess.run([*GPU_POLICY, "pending", "--kubeconfig", plane.kubeconfig], check=False)


def _claim(plane: ControlPlane) -> None:
    print(plane.kubectl("apply", "-f", ROOT / _introduce("pods/claim", "kubectl apply -f")).stdout, end="")
    node = plane.bound_node("embed")
    (claim,) = plane.api.items("/apis/resource.k8s.io/v1/resourceclaims")
    (given,) = claim["status"]["allocation"]["devices"]["results"]
    devices = plane.api.call("GET", f"/apis/resource.k8s.io/v1/resourceslices/{node}")["spec"]["devices"]
    product = next(d["attributes"]["productName"]["string"] for d in devices if d["name"] == given["device"])
    print(f"pod/embed is bound to {node}; its claim holds the {product}")


def _nodes(plane: ControlPlane) -> str:
    columns = (
        r"NAME:.metadata.name,CARD:.metadata.labels.nvidia\.com/gpu\.product,GPUS:.status.allocatable.nvidia\.com/gpu"
    )
    return plane.kubectl("get", "nodes", "-o", f"custom-columns={columns}").stdout


def without_a_cluster() -> None:
    files = ["--policy", "examples/policy.yaml", "--nodes", "examples/fleet.yaml"]
    for name in PODS:
        path = _introduce(f"pods/{name}", f"gpu-policy check {' '.join(files)}")
        subprocess.run([*GPU_POLICY, "check", *files, path], cwd=ROOT, check=False)
    files[-1] = "examples/dra.yaml"
    path = _introduce("pods/claim", f"gpu-policy check {' '.join(files)}")
    subprocess.run([*GPU_POLICY, "check", *files, path], cwd=ROOT, check=False)
    files[-1] = "-"
    nodes = f"{FLEET.read_text()}---\n{(EXAMPLES / f'{NODE_POOL}.yaml').read_text()}"
    print(f"\nFrom here on, standard input has examples/fleet.yaml and examples/{NODE_POOL}.yaml.")
    for name in UNDER_THE_POOL:
        path = _introduce(name, f"gpu-policy check {' '.join(files)}")
        subprocess.run([*GPU_POLICY, "check", *files, path], input=nodes, text=True, cwd=ROOT, check=False)
    dump = ["--nodes", "examples/fleet.yaml", "--pods", "examples/running-pods.yaml"]
    print(f"\n# What was admitted, and does not run?\n$ gpu-policy pending {' '.join(dump)}", flush=True)
    subprocess.run([*GPU_POLICY, "pending", *dump], cwd=ROOT, check=False)


def main(keep: bool = False) -> int:
    """Runs the demo. With `keep`, the control plane and the webhook then stay up until Ctrl-C."""
    interrupt_on_signals()
    try:
        print("Looking for the Kubernetes programs; the first run installs them into .tools/ ...", flush=True)
        try:
            for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"):
                program(name)
        except Unavailable as error:
            print(f"{error}\nSo there is no control plane. These are the same verdicts, through `check`.")
            without_a_cluster()
        else:
            on_a_control_plane(keep)
    except KeyboardInterrupt:
        print("\nInterrupted. Everything is stopped and removed.")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(keep="--keep" in sys.argv))
