"""The life of an install: by Helm from start to end, and from the first release's manifests to the chart."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from dev.process import wait_for
from tests.builders import pod
from tests.cluster.helpers import FLEET, namespace, refusal
from tests.cluster.installed import HOME, Install, forbidding, manifests
from tests.helm import CHART, helm

FIRST_INSTALL = Path(__file__).with_name("first-install.yaml")
RESTRICTED = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
IMAGE = {"repository": "example.com/gpu-policy", "tag": "1"}
NO_T4 = json.loads(forbidding("t4"))
# It changes the rules, the conditions and the rights.
CHANGED = json.loads(forbidding("l4")) | {
    "exempt": {"namespaces": ["monitoring"]},
    "gpuResources": ["example.com/accel"],
    "workloads": [{"group": "apps", "resource": "deployments"}, {"group": "example.com", "resource": "trainers"}],
    "checks": {"node-mode-switch": "warn"},
    "guardOrdinaryPods": True,
    "ignoreSources": ["karpenter"],
}


@pytest.fixture
def install(plane):
    plane.kubectl("create", "-f", FLEET)
    with ExitStack() as stack:
        yield Install(plane, stack)


@pytest.fixture
def release(install, tmp_path):
    """Runs Helm on the chart."""
    chart = install.chart(CHART, tmp_path / "chart")

    def run(command, policy, *flags, check=True):
        values = {"image": IMAGE, "policy": policy}
        return helm(command, "gpu-policy", chart, *HOME, *flags, values=values, plane=install.plane, check=check)

    return run


def wait_until_forbidden(install, model):
    asking = pod(annotations={"gpu-policy/models": model})
    wait_for(lambda: "forbidden-model" in (refusal(install.plane, asking) or ""), "the policy")


def reviewed(install):
    found = install.plane.api.find("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/gpu-policy")
    return {resource for hook in found["webhooks"] for rule in hook["rules"] for resource in rule["resources"]}


def test_helm_installs_upgrades_rolls_back_and_uninstalls(install, release):
    plane = install.plane
    plane.apply(namespace("gpu-policy", **RESTRICTED))
    assert release("install", NO_T4).stderr == ""  # where Pod Security would warn
    assert refusal(plane, {"metadata": {"name": "a", "namespace": "gpu-policy"}, "spec": install.pod_spec()}) is None
    install.start()
    install.wait_until_in_step()
    wait_until_forbidden(install, "t4")
    assert install.troubles() == []
    secret = install.secret()

    with install.under_every_kind_of_call():
        release("upgrade", CHANGED)
        wait_until_forbidden(install, "l4")
        install.wait_until_in_step()
        assert "nodes" in reviewed(install)
        assert install.bundles() == {secret["ca.crt"]}

        refused = release("upgrade", json.loads(forbidding("t44")), check=False)
        assert refused.returncode == 1
        assert "[invalid-policy]" in refused.stderr

        helm("rollback", "gpu-policy", "1", *HOME, plane=plane)
        wait_until_forbidden(install, "t4")
        install.wait_until_in_step()
        assert "nodes" not in reviewed(install)
    assert (install.secret(), install.bundles()) == (secret, {secret["ca.crt"]})

    helm("uninstall", "gpu-policy", *HOME, plane=plane)
    kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterroles,clusterrolebindings"
    assert "gpu-policy" not in plane.kubectl("get", f"{kinds},priorityclasses", "--output=name").stdout
    wait_for(lambda: refusal(plane, pod(annotations={"gpu-policy/models": "t4"})) is None, "admission to stop")


def test_a_failed_upgrade_changes_nothing_and_one_that_leaves_no_card_says_so(install, release):
    plane = install.plane
    plane.apply(namespace("gpu-policy"))
    assert "gpu-policy lint --policy" in release("install", NO_T4 | {"mode": "warn"}).stdout
    install.start()
    install.wait_until_in_step()

    def installed():
        kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterroles,configmaps"
        listed = plane.kubectl("get", kinds, *HOME, "--selector=app.kubernetes.io/managed-by=Helm", "--output=json")
        return json.loads(listed.stdout)["items"]

    def failure_policies():
        return {hook["failurePolicy"] for obj in installed() for hook in obj.get("webhooks", ())}

    before = installed()
    refused = release("upgrade", CHANGED | json.loads(forbidding("t44")) | {"mode": "enforce"}, check=False)
    assert (refused.returncode, 'unknown model "t44"' in refused.stderr.replace("\\", "")) == (1, True)
    assert (failure_policies(), installed()) == ({"Ignore"}, before)
    assert "[invalid-policy]" in helm("rollback", "gpu-policy", "2", *HOME, plane=plane, check=False).stderr
    assert installed() == before
    # As docs/platform/helm.md has it, or Helm takes no more upgrades.
    helm("rollback", "gpu-policy", "1", *HOME, plane=plane)

    # The policy alone is sound. Only the fleet shows that it leaves no card.
    warned = release("upgrade", {"mode": "enforce", "rules": [{"name": "all", "allowedModels": ["b200"]}]})
    assert warned.stderr.count("leaves its pods with no card") == 1
    assert "[no-card]" in warned.stderr
    assert failure_policies() == {"Ignore", "Fail"}
    assert "gpu-policy-proposed" not in plane.kubectl("get", "configmaps", *HOME).stdout
    assert "no-card" not in release("upgrade", NO_T4).stderr

    plane.kubectl("delete", "validatingwebhookconfiguration", "gpu-policy")
    wait_for(lambda: "are missing; run `helm upgrade`" in str(install.troubles()), "the advice")
    assert "manifests" not in str(install.troubles())


def test_helm_does_not_install_into_the_default_namespace(install, release):
    assert "a namespace of its own" in release("install", NO_T4, "--namespace=default", check=False).stderr
    assert install.bundles() == set()


def test_the_first_release_upgrades_to_the_manifests_and_then_moves_to_the_chart(install, release):
    """Today's code stands in for that release's replicas, which is also how a new image starts under old manifests."""
    install.apply(list(yaml.safe_load_all(FIRST_INSTALL.read_text())))
    install.start()
    wait_for(lambda: "registration-out-of-step" in [line["event"] for line in install.troubles()], "the advice")
    secret = install.secret()

    with install.under_every_kind_of_call():
        install.apply(manifests(json.dumps(CHANGED)))
        wait_until_forbidden(install, "l4")
        install.wait_until_in_step()
        before = install.pod_spec()

        # As docs/platform/helm.md has it.
        client_side = [] if helm("version", "--short").stdout.startswith("v3.") else ["--server-side=false"]
        release("install", CHANGED, "--take-ownership", *client_side)
        assert install.pod_spec() == before

        # Helm now owns what kubectl applied, so it can take a rule away.
        release("upgrade", NO_T4)
        wait_until_forbidden(install, "t4")
        install.wait_until_in_step()
        assert "nodes" not in reviewed(install)
    assert (install.secret(), install.bundles()) == (secret, {secret["ca.crt"]})
