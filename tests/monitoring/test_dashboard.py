"""Every query of the dashboard, on a real Prometheus that scrapes two replicas and four DCGM samples."""

import contextlib
import json
import re
import time
from types import SimpleNamespace

import pytest
from pytest import approx

from tests.builders import GPU, node, pod, policy_text, write
from tests.monitoring.dcgm import Device, page
from tests.monitoring.harness import MONITORING, Prometheus, Sample, assert_becomes, job, replicas

DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
QUERIES = {(p["title"], t["refId"]): t for p in DASHBOARD["panels"] for t in p["targets"]}
VARIABLES = {v["name"]: v["query"] for v in DASHBOARD["templating"]["list"] if v["type"] == "query"}
MIB = 2**20
MIG_LABELS = {"nvidia.com/gpu.count": 2, "nvidia.com/mig.strategy": "mixed"}
NODES = [
    node("cpu"),
    node("t4-1", "Tesla-T4", 4),
    node("t4-2", "Tesla-T4", 4),
    node("a100-1", "NVIDIA-A100-SXM4-80GB", labels=MIG_LABELS, has={"nvidia.com/mig-3g.40gb": 3}),
    node("h100-1", "NVIDIA-H100-80GB-HBM3", 8),  # has no exporter
]
RULES = [
    {"name": "small", "match": {"namespaces": ["class"]}, "maxGpusPerPod": 1},
    {"name": "trial", "mode": "warn", "match": {"namespaces": ["lab"]}, "maxGpusPerPod": 1},
]
EXPORTER = {"namespace": "gpu-operator", "pod": "nvidia-dcgm-exporter-x7k2p"}

OLD_EXPORTER = page(
    "Hostname",
    "t4-1",
    "Tesla T4",
    Device(0, 90, 9000, "train/resnet"),
    Device(1, 1, 500, "notebooks/alice"),
    Device(2),
    Device(3, 40, 4000, "serve/a"),  # one card, shared in time
    Device(3, 40, 4000, "serve/b"),
)
MIG_EXPORTER = page(
    "hostname",
    "a100-1",
    "NVIDIA A100-SXM4-80GB",
    Device(0, 60, 30000, "train/bert", mig_id=1),
    Device(0, 0, 700, "notebooks/bob", mig_id=2),
    Device(1, mig_id=1),
)
UNKNOWN_NODE = page("Hostname", "lab-1", "NVIDIA L4", Device(0))


def new_exporter(*changing):
    return page(
        "hostname", "t4-2", "Tesla T4", Device(0, 80, 8000, "train/gpt"), Device(1, 20, 2000, "train/gpt"), *changing
    )


# Neither of these is idle: one was busy within the window, and the other was allocated within it.
BEFORE = new_exporter(Device(2, 70, 1000, "train/pausing"), Device(3))
AFTER = new_exporter(Device(2, 0, 1000, "train/pausing"), Device(3, 0, 0, "train/starting"))

# Keys are label values, in the order of the labels' names.
PODS = {  # devices, mean utilisation, MiB
    "t4 train resnet": (1, 0.9, 9000),
    "t4 train gpt": (2, 0.5, 10000),
    "t4 train pausing": (1, 0, 1000),
    "t4 train starting": (1, 0, 0),
    "t4 notebooks alice": (1, 0.01, 500),
    "t4 serve a": (1, 0.4, 4000),
    "t4 serve b": (1, 0.4, 4000),
    "a100-80gb train bert": (1, 0.6, 30000),
    "a100-80gb notebooks bob": (1, 0, 700),
}
DEVICES = {  # utilisation, MiB
    "0 t4-1": (0.9, 9000),
    "1 t4-1": (0.01, 500),
    "2 t4-1": (0, 0),
    "3 t4-1": (0.4, 4000),
    "0 t4-2": (0.8, 8000),
    "1 t4-2": (0.2, 2000),
    "2 t4-2": (0, 1000),
    "3 t4-2": (0, 0),
    "0 1 3g.40gb a100-1": (0.6, 30000),
    "0 2 3g.40gb a100-1": (0, 700),
    "1 1 3g.40gb a100-1": (0, 0),
    "0 lab-1": (0, 0),
}
# A function gives values that are known only when the test runs.
EXPECTED = {
    ("GPUs in all", "A"): {"": 18},
    ("GPUs in use", "A"): {"": 8},
    ("Allocated but idle", "A"): {"": 2},
    ("Refusals", "A"): {"": 4},
    ("Policy in force", "A"): lambda run: {f"enforce {run.revision}": 2},
    ("GPUs by model", "A"): {"t4": 8, "a100-80gb": 2, "h100": 8},
    ("GPUs by model", "B"): {"t4": 7, "a100-80gb": 1, "NVIDIA L4": 0},
    ("Share in use by model", "A"): {"t4": 7 / 8, "a100-80gb": 1 / 2},
    ("Allocatable by resource", "A"): {f"t4 {GPU}": 8, f"h100 {GPU}": 8, "a100-80gb nvidia.com/mig-3g.40gb": 3},
    ("Use by namespace", "A"): {"train": 6, "notebooks": 2, "serve": 1},
    ("Use by pod", "A"): {key: count for key, (count, _, _) in PODS.items()},
    ("Use by pod", "B"): {key: approx(share) for key, (_, share, _) in PODS.items()},
    ("Use by pod", "C"): {key: mib * MIB for key, (_, _, mib) in PODS.items()},
    ("Utilisation by card", "A"): {key: share for key, (share, _) in DEVICES.items()},
    ("Memory used by card", "A"): {key: mib * MIB for key, (_, mib) in DEVICES.items()},
    ("Who holds idle cards", "A"): {
        "1 t4 notebooks t4-1 alice": 500 * MIB,
        "0 2 3g.40gb a100-80gb notebooks a100-1 bob": 700 * MIB,
    },
    ("Refusals by reason", "A"): {"never-fits": 2, "too-many-gpus small": 2},
    ("Warnings and audit findings", "A"): {"too-many-gpus trial": 1},
    ("Who was refused", "A"): {"never-fits default": 2, "too-many-gpus class": 1},
    ("Who was warned", "A"): {"too-many-gpus lab": 1},
    ("Reviews", "A"): lambda run: {
        key: approx(count / run.window(), rel=0.25)
        for key, count in {"denied validate": 4, "allowed validate": 1, "patched mutate": 2}.items()
    },
    ("Review time, 99th percentile", "A"): lambda run: {hook: run.slowest(hook) for hook in ("mutate", "validate")},
}


class Run(SimpleNamespace):
    def window(self):
        """The dashboard's time range, in seconds. It starts after the first reviews and before the rest."""
        return time.time() - self.start

    def values(self, query, **chosen):
        window = f"{round(self.window() * 1000)}ms"
        variables = dict.fromkeys(VARIABLES, ".*") | dict.fromkeys(("idle", "__range", "__rate_interval"), window)
        return self.prometheus.values(re.sub(r"\$([a-z_]\w*)", lambda name: (variables | chosen)[name[1]], query))

    def slowest(self, hook):
        """Among so few reviews, the 99th percentile is in the slowest one's bucket, however slow the machine is."""
        before, ever = self.buckets_before[hook], buckets(self.servers, hook)
        *bounds, everything = sorted(ever)
        in_range = {bound: ever[bound] - before[bound] for bound in ever}
        low = max((bound for bound in bounds if in_range[bound] < in_range[everything]), default=0)
        # rate() extrapolates a bucket that starts at zero less far, which lets an earlier review show.
        high = min((bound for bound in bounds if ever[bound] == ever[everything]), default=bounds[-1])
        return approx((low + high) / 2, abs=(high - low) / 2)


def buckets(servers, hook):
    counts = {}
    for line in (line for server in servers for line in server.get("/metrics")[1].splitlines()):
        if line.startswith("gpu_policy_review_duration_seconds_bucket") and f'webhook="{hook}"' in line:
            bound = float(re.search(r'le="(.+?)"', line)[1])
            counts[bound] = counts.get(bound, 0) + float(line.split()[-1])
    return counts


@pytest.fixture(scope="module")
def run(real_prometheus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "policy.yaml").write_text(policy_text(rules=RULES))
    flags = ("--nodes", write(folder / "fleet.yaml", *NODES), "--policy", folder / "policy.yaml")
    with contextlib.ExitStack() as stack:
        first, second = servers = stack.enter_context(replicas(flags, flags))
        old, mig, new, unknown = (
            stack.enter_context(Sample(text)) for text in (OLD_EXPORTER, MIG_EXPORTER, BEFORE, UNKNOWN_NODE)
        )
        first.review("/validate", pod(limits={GPU: 16}))  # before the time range, so no panel counts it
        jobs = (
            # The first one's own `namespace` label becomes `exported_namespace`, as under a ServiceMonitor.
            job("gpu-policy", first.metrics_port, namespace="gpu-policy"),
            job("gpu-policy-no-target-labels", second.metrics_port),
            job("dcgm-exported-pod", old.port, **EXPORTER),
            job("dcgm-honor-labels", mig.port, honor_labels=True, **EXPORTER),
            job("dcgm-no-target-labels", new.port, unknown.port),
        )
        prometheus = stack.enter_context(Prometheus(folder, *jobs))
        prometheus.wait_for_scrapes()
        found = Run(prometheus=prometheus, servers=servers, start=time.time())
        found.buckets_before = {hook: buckets(servers, hook) for hook in ("mutate", "validate")}
        found.revision = re.search(r'revision="(.+?)"', first.get("/metrics")[1])[1]
        prometheus.wait_for_scrapes()
        new.text = AFTER
        for server in servers:
            server.review("/validate", pod(limits={GPU: 16}))
            server.review("/mutate", pod())
        first.review("/validate", pod(limits={GPU: 2}, namespace="class"))
        first.review("/validate", pod(limits={GPU: 2}, namespace="class"), dryRun=True)
        second.review("/validate", pod(limits={GPU: 2}, namespace="lab"))
        prometheus.wait_for_scrapes()
        yield found


def test_every_query_has_an_expectation():
    assert EXPECTED.keys() == QUERIES.keys()
    assert len(QUERIES) == sum(len(panel["targets"]) for panel in DASHBOARD["panels"])


@pytest.mark.parametrize("key", QUERIES, ids=" ".join)
def test_query(run, key):
    expected = EXPECTED[key]
    assert_becomes(lambda: run.values(QUERIES[key]["expr"]), lambda: expected(run) if callable(expected) else expected)


@pytest.mark.parametrize(
    ("title", "chosen", "expected"),
    [
        ("GPUs in all", {"model": "(t4|h100)"}, {"": 16}),
        ("GPUs in use", {"model": "h100"}, {"": 0}),
        ("Use by namespace", {"model": "t4", "namespace": "train"}, {"train": 5}),
        ("Utilisation by card", {"node": "lab-1"}, {"0 lab-1": 0}),
        ("Allocated but idle", {"idle": "1h"}, {"": 0}),
    ],
)
def test_variables_narrow_a_panel(run, title, chosen, expected):
    assert_becomes(lambda: run.values(QUERIES[title, "A"]["expr"], **chosen), lambda: expected)


def test_variables_offer_what_exists(run):
    def offered(query):
        metric, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        return set(run.prometheus.api(f"label/{label}/values", **{"match[]": metric}))

    assert {name: offered(query) for name, query in VARIABLES.items()} == {
        "model": {"t4", "a100-80gb", "h100"},
        "namespace": {"train", "notebooks", "serve"},
        "node": {"t4-1", "t4-2", "a100-1", "lab-1"},
    }


def test_legends_name_labels_that_their_queries_keep():
    for target in QUERIES.values():
        kept = {name for names in re.findall(r"by \((.+?)\)", target["expr"]) for name in names.split(", ")}
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= kept


def test_panels_fill_the_grid_without_overlap():
    cells = [
        (x, y)
        for box in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for x in range(box["x"], box["x"] + box["w"])
        for y in range(box["y"], box["y"] + box["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
