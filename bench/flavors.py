"""The CPU time of a Job's review in a Kueue queue with 20 flavors: python -m bench.flavors"""

import statistics
import time
from collections.abc import Iterator

from bench.samples import Json
from tests.builders import engine, node
from tests.engine.judging import A100_40, T4, rule
from tests.kube.judging import gpus, job, pytorch_job
from tests.queues.objects import cluster_queue, flavor, group, local_queue, topology
from webhook.engine.engine import Engine
from webhook.kube.selectors import HOSTNAME
from webhook.queues.kueue import REQUIRED_TOPOLOGY
from webhook.workloads.workload import read_workload

FLAVORS, ROUNDS = 20, 30
IN_QUEUE = {"kueue.x-k8s.io/queue-name": "q"}


def cluster(nodes: int) -> Iterator[Json]:
    """Each flavor is one pool, in racks of two nodes. Every other pool has four T4s in a node, the rest eight A100s."""
    for number in range(nodes):
        pool = number % FLAVORS
        labels = {"pool": f"pool-{pool}", "rack": f"rack-{pool}-{number // FLAVORS // 2}"}
        yield node(f"node-{number}", *((T4, 4) if pool % 2 else (A100_40, 8)), labels=labels)
    names = [f"pool-{number}" for number in range(FLAVORS)]
    yield from (flavor(name, nodeLabels={"pool": name}, topologyName="racks") for name in names)
    yield from (
        topology("racks", "rack", HOSTNAME),
        local_queue(),
        cluster_queue("team", group(**dict.fromkeys(names, 4096))),
    )


def review(judge: Engine, obj: Json) -> tuple[float, str]:
    """Returns the median time in milliseconds, and the codes of the findings."""
    times = []
    for _ in range(ROUNDS):
        started = time.process_time()
        verdicts = judge.judge_workload(read_workload(obj, "default"), {})
        times.append(time.process_time() - started)
    codes = ", ".join(finding.code for verdict in verdicts for finding in verdict.findings)
    return statistics.median(times) * 1000, codes or "no finding"


def main() -> None:
    in_a_rack = gpus(4, annotations={REQUIRED_TOPOLOGY: "rack"})
    subjects = {
        "a Job that every flavor runs": job(gpus(), 2, labels=IN_QUEUE),
        "a Job that half of them run": job(gpus(annotations={"gpu-policy/models": "a100"}), 2, labels=IN_QUEUE),
        "a Job that no rack holds": job(in_a_rack, 5, labels=IN_QUEUE),
        "a gang of 5": pytorch_job(gpus(2), gpus(2), 4, labels=IN_QUEUE),
    }
    for nodes in (100, 5000):
        judge = engine(list(cluster(nodes)), **rule(forbiddenModels=["h100"])).prepare()
        for name, obj in subjects.items():
            milliseconds, codes = review(judge, obj)
            print(f"{nodes:,} nodes, {name}: {milliseconds:.1f} ms ({codes})")


if __name__ == "__main__":
    main()
