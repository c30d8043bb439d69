"""How long `gpu-policy check` takes on 1, 1,000 and 10,000 manifests, start-up included."""

import compileall
import statistics
import tempfile
from pathlib import Path

import webhook
from bench import samples
from bench.cluster import seconds
from dev.webhook_server import gpu_policy
from webhook.files.writer import dump_yaml
from webhook.fleet.snapshot import load_snapshot


def main() -> None:
    compileall.compile_dir(webhook.__path__[0], quiet=1)  # as pip does on install
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "policy.yaml").write_text(samples.POLICY)
        (folder / "dump.yaml").write_text(dump_yaml(map(samples.node, range(20))))
        (folder / "nodes.yaml").write_text(dump_yaml([load_snapshot(str(folder / "dump.yaml")).to_json()]))
        flags = ("--policy", folder / "policy.yaml", "--nodes", folder / "nodes.yaml")
        times = {}
        for count in (1, 1000, 10_000):
            manifests = folder / str(count)
            manifests.mkdir()
            for number in range(count):
                (manifests / f"{number}.yaml").write_text(dump_yaml([samples.pod(1 + number % 8, f"pod-{number}")]))
            times[count] = statistics.median(
                seconds(lambda m=manifests: gpu_policy("check", m, *flags)) for _ in range(3)
            )
            print(f"{count:6,} manifests: {times[count]:.2f} s")
        print(f"10,000 against 1,000: {times[10_000] / times[1000]:.1f}")


if __name__ == "__main__":
    main()
