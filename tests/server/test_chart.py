"""What Helm renders from the chart, against what `manifests` prints."""

import json
import textwrap

import pytest
import yaml

from dev.programs import ROOT
from dev.render_deploy import rendered
from tests.builders import cli, policy
from tests.helm import CHART, helm
from webhook.files.reader import parse_one
from webhook.policy.loader import parse_policy
from webhook.sources import SOURCES

pytestmark = pytest.mark.usefixtures("real_programs")

NAME = {"app.kubernetes.io/name": "gpu-policy"}
FILES = [ROOT / "tests/policy/v1.yaml", ROOT / "examples/policy.yaml", *sorted(ROOT.glob("policies/*/policy.yaml"))]
POLICIES = [
    {},
    {"mode": "warn", "guardOrdinaryPods": False},
    {"mode": "audit", "guardOrdinaryPods": True, "ignoreSources": ["dra"]},
    {
        "guardOrdinaryPods": True,
        "reservations": [{"name": "lab", "nodes": {"matchLabels": {"lab": 7}}, "owners": {"namespaces": "lab"}}],
    },
    {"mode": "audit", "rules": [{"name": "a"}, {"name": "b", "mode": "enforce"}]},
    {"mode": "warn", "rules": [{"name": "a", "mode": None}], "checks": {"node-mode-switch": "deny"}},
    {"checks": {"node-mode-switch": "ignore"}, "exempt": {"namespaces": ["zz", "kube-system", "aa", "zz", 2024, "no"]}},
    {"exempt": {"namespaces": 20240101}, "gpuResources": "example.com/accel", "ignoreSources": "dra"},
    {"exempt": {"namespaces": 0}},
    dict.fromkeys(("mode", "exempt", "gpuResources", "workloads", "checks", "rules", "ignoreSources")),
    {"exempt": {"namespaces": None}, "gpuResources": [], "ignoreSources": [source.name for source in SOURCES]},
    {"gpuResources": ["a.example.com/Big_Card-v2.x", "example/npu", "b.io/aabb", "b.io/aab", "b.io/1234", "b.io/aabb"]},
    {"gpuResources": [f"example.com/card{n}" for n in range(20)]},
    {"gpuResources": [f"example.com/card{n}" for n in range(21)]},
    {"workloads": [{"group": g, "resource": r} for g, r in (("apps", "x"), ("", "podtemplates"), ("on", "null"))]},
    {
        "rules": [
            {"name": "{{ .Values }}", "set": {"annotations": {"a": 'é <&> "x"\n---\n y: 1\n', "b": "on", "c": "1e3"}}}
        ]
    },
    # Any two sources are apart in one of these.
    *(
        {"ignoreSources": [source.name for index, source in enumerate(SOURCES) if index >> bit & 1]}
        for bit in range(len(SOURCES).bit_length())
    ),
]


def by_name(text):
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.safe_load_all(text) if obj}


def template(namespace="gpu-policy", **values):
    return by_name(helm("template", "any-name", CHART, "--namespace", namespace, values=values).stdout)


def assert_same(fields, values=None, flags=(), namespace="gpu-policy"):
    text = json.dumps({"apiVersion": "gpu-policy/v1", "kind": "GPUPolicy", **fields})
    printed = by_name(cli("manifests", "--policy=-", "--webhook-namespace", namespace, *flags, stdin=text).stdout)
    del printed["Namespace", namespace]
    chart = template(namespace, policy=fields, **(values or {}))
    stored = [objects["ConfigMap", "gpu-policy"]["data"].pop("policy.yaml") for objects in (chart, printed)]
    assert chart == printed
    assert parse_policy(stored[0].encode(), "chart").source == policy(**fields).source


@pytest.mark.parametrize("fields", POLICIES, ids=lambda fields: json.dumps(fields)[:70])
def test_the_chart_installs_what_manifests_does(fields):
    assert_same(fields)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.parent.name)
def test_so_it_does_for_each_shipped_policy(path):
    assert_same(parse_one(path.read_bytes(), path.name).value)


@pytest.mark.parametrize("namespace", ["gpus", "2024", "gpu-operator"])
def test_so_it_does_with_every_flag_and_in_any_namespace(namespace):
    values = {
        "image": {"repository": "example.com:5000/gpu-policy", "tag": 20240101},
        "replicas": 3,
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"pool": "infra"},
        "tolerations": [{"key": "infra", "operator": "Exists"}],
        "certManager": {"enabled": True},
    }
    flags = "--image=example.com:5000/gpu-policy:20240101 --replicas=3 --image-pull-secret=registry"
    flags += " --node-selector=pool=infra --toleration=infra --cert-manager"
    assert_same({"exempt": {"namespaces": ["gpus"]}, "ignoreSources": "dra"}, values, flags.split(), namespace)


def test_a_policy_file_can_be_pasted_into_the_values(tmp_path):
    """Helm reads the YAML itself, so a bare date or number must come out as we would read it."""
    text = """\
apiVersion: gpu-policy/v1
kind: GPUPolicy
help: >-
  Ask in #gpus
rules: [{name: 2024, maxRuntime: 8h, maxPerGpu: {cpu: 0.5, memory: 34359738368}, allowedModels: [t4]}]
exceptions: [{rules: 2024, match: {namespaces: ads}, until: 2027-03-01, reason: launch}]
"""
    (tmp_path / "values.yaml").write_text("policy:\n" + textwrap.indent(text, "  "))
    objects = by_name(helm("template", CHART, "--values", tmp_path / "values.yaml").stdout)
    stored = objects["ConfigMap", "gpu-policy"]["data"]["policy.yaml"]
    assert parse_policy(stored.encode(), "chart").source == parse_policy(text.encode(), "file").source


def test_the_chart_has_no_file_left_over():
    files = {str(path.relative_to(ROOT / "deploy")) for path in CHART.rglob("*") if path.is_file()}
    assert {name.rpartition("/")[2] for name in files - rendered().keys()} == {"_policy.tpl", "NOTES.txt"}


def test_helm_lints_it():
    helm("lint", "--strict", CHART)
    helm("lint", "--strict", CHART, values={"certManager": {"enabled": True}, "monitoring": {"enabled": True}})


def test_labels_and_annotations_are_added_but_never_replace_ours():
    taken = {"app.kubernetes.io/name": "other"}
    objects = template(
        commonLabels={"team": "infra", **taken},
        commonAnnotations={"note": "a: b", "gpu-policy/registration": "other"},
        podLabels={"team": "pods", **taken},
        podAnnotations={"mesh": "false"},
        monitoring={"enabled": True},
    )
    for obj in objects.values():
        assert obj["metadata"]["labels"].items() >= (NAME | {"team": "infra"}).items()
        assert obj["metadata"]["annotations"]["note"] == "a: b"
        assert "webhooks" not in obj or obj["metadata"]["annotations"]["gpu-policy/registration"] != "other"
    deployment = objects["Deployment", "gpu-policy"]["spec"]
    assert deployment["selector"] == {"matchLabels": NAME}
    assert deployment["template"]["metadata"]["labels"] == NAME | {"team": "pods"}
    assert deployment["template"]["metadata"]["annotations"].items() >= {"mesh": "false", "note": "a: b"}.items()


def test_the_pods_take_their_values_and_null_removes_a_default():
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}}
    objects = template(
        affinity=affinity,
        priorityClassName="infra",
        image={"pullPolicy": "Always"},
        resources={"limits": {"memory": "1Gi"}, "requests": None},
        **dict.fromkeys(("topologySpreadConstraints", "nodeSelector", "commonLabels", "podAnnotations")),
    )
    pod = objects["Deployment", "gpu-policy"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert (pod["affinity"], pod["priorityClassName"]) == (affinity, "infra")
    assert (container["imagePullPolicy"], container["resources"]) == ("Always", {"limits": {"memory": "1Gi"}})
    assert not pod.keys() & {"topologySpreadConstraints", "nodeSelector"}
    assert ("PriorityClass", "gpu-policy") not in objects


def test_monitoring_is_what_deploy_monitoring_has():
    objects = template("gpus", monitoring={"enabled": True, "labels": {"release": "prometheus"}})
    for kind in ("ServiceMonitor", "PrometheusRule"):
        shipped = yaml.safe_load((ROOT / f"deploy/monitoring/{kind.lower()}.yaml").read_text())
        metadata = {"name": "gpu-policy", "namespace": "gpus", "labels": NAME | {"release": "prometheus"}}
        assert objects[kind, "gpu-policy"] == shipped | {"metadata": metadata}
    dashboard = objects["ConfigMap", "gpu-policy-dashboard"]
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(dashboard["data"]["gpu-policy.json"]) == json.loads(
        (ROOT / "deploy/monitoring/dashboard.json").read_text()
    )


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--set=replicaCount=3", "replicaCount"),
        ("--set=replicas=0", "replicas"),
        ("--set=image.tag=", "tag"),
        ("--set=policy.mode=Enforce", "mode"),
        ("--set=policy.rules[0].name=a,policy.rules[0].forbidenModels=t4", "forbidenModels"),
        ("--set=policy.gpuResources=example.com/it's", "gpuResources"),
        ("--set=policy.exempt.namespaces=train-*", "namespaces"),
        ("--namespace=kube-system", "a namespace of its own"),
    ],
)
def test_a_bad_value_renders_nothing(flag, named):
    done = helm("template", CHART, flag, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert named in done.stderr
