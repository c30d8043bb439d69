"""`make practice`: a cluster on this machine for the manual's pages, with GPU workloads and no gpu-policy yet."""

import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dev.control_plane import ControlPlane
from dev.kubelet import Kubelet
from dev.process import wait_for
from dev.programs import ROOT, Unavailable, program
from dev.proxy import ServiceNetwork

EXAMPLE = ROOT / "examples/practice"
_MOST_HOURS = 4


@contextmanager
def practice_plane() -> Iterator[ControlPlane]:
    """Yields an empty cluster in which gpu-policy can be installed as in any other."""
    with (
        tempfile.TemporaryDirectory(prefix="gpu-policy-") as folder,
        ServiceNetwork(Path(folder)) as services,
        ControlPlane(scheduler=True, controllers=True, api_flags=[services.api_flag]) as plane,
        Kubelet(plane, services),
    ):
        yield plane


def furnish(plane: ControlPlane) -> None:
    """Adds the nodes, then the workloads that run, and then those that find no room beside them."""
    plane.kubectl("create", "-f", EXAMPLE / "cluster.yaml")
    for name in ("running", "sweep", "pretrain", "waiting"):
        plane.kubectl("apply", "-f", EXAMPLE / f"{name}.yaml")
        wait_for(lambda: _has_settled(plane), "the controllers and the scheduler")


def _has_settled(plane: ControlPlane) -> bool:
    """Returns whether each workload has its pods or says why not, and each pod runs or has been found no node."""
    pods = list(plane.api.items("/api/v1/pods"))
    workloads = [*plane.api.items("/apis/apps/v1/deployments"), *plane.api.items("/apis/batch/v1/jobs")]
    refused = list(plane.api.items("/api/v1/events", fieldSelector="reason=FailedCreate"))
    stopped = {event["involvedObject"]["uid"] for event in refused}
    specs = (workload["spec"] for workload in workloads if workload["metadata"]["uid"] not in stopped)
    return len(pods) == sum(spec.get("replicas") or spec["parallelism"] for spec in specs) and all(
        pod["status"]["phase"] == "Running" or ("nodeName" not in pod["spec"] and pod["status"].get("conditions"))
        for pod in pods
    )


def program_folders() -> list[str]:
    """Returns the folders of gpu-policy and kubectl, to go in front of PATH."""
    return [str(Path(sys.executable).parent), str(Path(program("kubectl")).parent)]


def keep_up(plane: ControlPlane) -> None:
    """Says how to reach the cluster, and returns at Ctrl-C, or after some hours in case it is forgotten."""
    with suppress(KeyboardInterrupt):
        print(
            f"\nThe cluster stays up until Ctrl-C, or for {_MOST_HOURS} hours. To use it, run this in another terminal:"
        )
        print(f"\n  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}")
        print(f'  export PATH={shlex.quote(":".join(program_folders()))}:"$PATH"', flush=True)
        time.sleep(_MOST_HOURS * 3600)


def interrupt_on_signals() -> None:
    """Makes a signal to end act as Ctrl-C does, so that everything is stopped and removed."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def main() -> None:
    interrupt_on_signals()
    print(
        "Starting a cluster on 127.0.0.1; the first run installs the Kubernetes programs into .tools/ ...", flush=True
    )
    try:
        with suppress(KeyboardInterrupt), practice_plane() as plane:
            furnish(plane)
            keep_up(plane)
    except Unavailable as error:
        sys.exit(str(error))
    print("\nEverything is stopped and removed.")


if __name__ == "__main__":
    main()
