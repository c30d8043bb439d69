"""Compares the engine's bounds on replicas with what a real kube-scheduler places: python -m bench.replicas"""

import argparse
import sys

from dev.control_plane import ControlPlane
from dev.replicas_differential import compare


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with ControlPlane(scheduler=True) as plane:
        result = compare(plane, arguments.cases, arguments.seed)
    for disagreement in result.disagreements:
        print(disagreement, end="\n\n")
    print(
        f"{arguments.cases:,} workloads of {result.pods:,} pods: {len(result.disagreements)} disagreements. "
        f"Of the {result.short.total():,} that were not placed whole, one pod more is refused in "
        f"{result.short['error']:,} and gets a warning in {result.short['warning']:,}"
    )
    print("Findings that name each rule:", ", ".join(f"{rule} {count}" for rule, count in result.causes.most_common()))
    return int(bool(result.disagreements))


if __name__ == "__main__":
    sys.exit(main())
