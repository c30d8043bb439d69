"""Compares the engine's fit verdicts with a real kube-scheduler's: python -m bench.scheduler"""

import argparse
import sys

from dev.control_plane import ControlPlane
from dev.differential import compare


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with ControlPlane() as plane:
        result = compare(plane, arguments.pods, arguments.seed)
    for disagreement in result.disagreements:
        print(disagreement, end="\n\n")
    print(
        f"{arguments.pods:,} pods on {result.fleets} fleets, {result.pairs:,} pairs of pod and node: "
        f"{result.verdicts['fits']:,} fit, {result.verdicts['never']:,} never fit, "
        f"{len(result.disagreements)} disagreements"
    )
    return int(bool(result.disagreements))


if __name__ == "__main__":
    sys.exit(main())
