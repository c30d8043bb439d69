"""An install of the last release, with its own code and chart from git, upgrades to this one and rolls back."""

import base64
import json
import subprocess
import sys
from contextlib import ExitStack
from itertools import permutations

import jsonpatch
import pytest
import yaml

from dev.process import wait_for
from dev.programs import ROOT
from dev.webhook_server import GPU_POLICY
from tests.builders import GPU, pod, policy_text
from tests.cluster.helpers import FLEET, dry_run, namespace, refusal
from tests.cluster.installed import CONFIG_MAPS, HOME, Install, manifests
from tests.helm import CHART, helm

LAST_RELEASE = "b10dc79"
NO_T4 = policy_text(rules=[{"name": "rule", "forbiddenModels": ["t4"]}], checks={"never-fits": "warn"})
WARNED_OF = pod(limits={GPU: 16})


@pytest.fixture(scope="module")
def old_tree(tmp_path_factory):
    archive = subprocess.run(["git", "archive", LAST_RELEASE, "webhook", "deploy"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {LAST_RELEASE}; `git fetch --unshallow` gets it")
    folder = tmp_path_factory.mktemp("last-release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def old_command(old_tree):
    python = ("env", f"PYTHONPATH={old_tree}", "PYTHONSAFEPATH=1", sys.executable)
    assert str(old_tree) in output_of(*python, "-c", "import webhook; print(webhook.__file__)")
    return (*python, "-m", "webhook")


@pytest.fixture
def install(plane):
    plane.kubectl("create", "-f", FLEET)
    with ExitStack() as stack:
        yield Install(plane, stack)


def output_of(*command, stdin=""):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def review(install, replica, route, obj):
    """Returns one replica's answer, which the Service would leave to chance."""
    replica.cert_dir.mkdir(exist_ok=True)
    (replica.cert_dir / "ca.crt").write_bytes(install.secret()["ca.crt"])
    return replica.review(route, obj)


def roll_out(install, command):
    """Replaces both replicas as the Deployment would, and checks that the new ones do the whole job."""
    install.replace_a_replica(command)
    # One replica of each release now serves, and either may validate what the other has patched.
    for patching, validating in permutations(install.replicas):
        patch = json.loads(base64.b64decode(review(install, patching, "/mutate", WARNED_OF)["patch"]))
        answer = review(install, validating, "/validate", jsonpatch.apply_patch(WARNED_OF, patch))
        assert (answer["allowed"], bool(answer["warnings"])) == (True, True)
    install.replace_a_replica(command)
    install.wait_until_in_step()
    assert install.troubles() == []
    assert "[forbidden-model]" in refusal(install.plane, pod(annotations={"gpu-policy/models": "t4"}))
    # Only what an earlier replica stored tells these that the cluster has had such a node.
    assert "seen in the last seven days" in dry_run(install.plane, pod(annotations={"gpu-policy/models": "h100"}))[1]


def upgrade_and_roll_back(install, old_command, upgrade, roll_back):
    install.start(old_command)
    shapes = f"{CONFIG_MAPS}/gpu-policy-shapes"
    wait_for(lambda: "H100" in json.dumps(install.plane.api.find(shapes)), "the node to be remembered")
    install.plane.kubectl("delete", "node", "h100-1")
    secret = install.secret()
    with install.under_every_kind_of_call():
        upgrade()
        roll_out(install, GPU_POLICY)
        roll_back()
        roll_out(install, old_command)
    assert (install.secret(), install.bundles()) == (secret, {secret["ca.crt"]})


def test_by_manifests(install, old_command):
    def apply_old():
        printed = output_of(*old_command, "manifests", "--policy=-", "--image=example.com/gpu-policy:0", stdin=NO_T4)
        install.apply(list(yaml.safe_load_all(printed)))

    apply_old()
    upgrade_and_roll_back(install, old_command, lambda: install.apply(manifests(NO_T4)), apply_old)


def test_by_helm(install, old_command, old_tree, tmp_path):
    def release(command, chart, tag):
        values = {"image": {"repository": "example.com/gpu-policy", "tag": tag}, "policy": json.loads(NO_T4)}
        helm(command, "gpu-policy", install.chart(chart, tmp_path / tag), *HOME, values=values, plane=install.plane)

    install.plane.apply(namespace("gpu-policy"))
    release("install", old_tree / CHART.relative_to(ROOT), "old")
    upgrade_and_roll_back(
        install,
        old_command,
        lambda: release("upgrade", CHART, "new"),
        lambda: helm("rollback", "gpu-policy", *HOME, plane=install.plane),
    )
