"""The install as a platform team applies it, and its replicas under load and change."""

import base64
import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from dev.load import Load
from dev.process import wait_for
from dev.webhook_server import wait_until_called
from tests.builders import pod, policy, policy_text
from tests.cluster.helpers import FLEET, refusal
from tests.cluster.installed import ACCOUNT, HOME, Install, forbidding, manifests
from webhook.tls.certificates import Pair, certificates_in, is_issued_by, issue


@pytest.fixture(scope="module")
def install(module_plane):
    module_plane.stop_scheduler()  # it would try each of the 2,000 pods
    module_plane.kubectl("create", "-f", FLEET)
    with ExitStack() as stack:
        made = Install(module_plane, stack)
        made.apply(manifests(forbidding("t4")))
        made.start()
        made.wait_until_in_step()
        # Tests go on to rotate certificates and to provoke warnings.
        made.at_start = SimpleNamespace(
            secret=made.secret(), served=made.served(), bundles=made.bundles(), troubles=made.troubles()
        )
        yield made


@pytest.fixture
def load(install):
    with install.under_load():
        yield


def set_policy(install, text):
    (config_map,) = (obj for obj in install.objects if obj["kind"] == "ConfigMap")
    return install.plane.apply(config_map | {"data": {"policy.yaml": text}}, check=False)


def test_the_pod_meets_the_restricted_level(install):
    assert install.warnings == ""
    (deployment,) = (obj for obj in install.objects if obj["kind"] == "Deployment")
    template = deployment["spec"]["template"]
    ours = {"metadata": {"name": "replica", "namespace": "gpu-policy"}, "spec": template["spec"]}
    assert refusal(install.plane, ours) is None
    assert "violates PodSecurity" in refusal(install.plane, pod(namespace="gpu-policy"))


def test_two_replicas_started_at_once_end_with_one_ca(install):
    secret = install.at_start.secret
    (authority,) = certificates_in(secret["ca.crt"])
    (served,) = install.at_start.served
    assert is_issued_by(served, authority)
    assert install.at_start.bundles == {secret["ca.crt"]}


def test_the_account_does_the_whole_job_and_no_more(install):
    assert install.at_start.troubles == []
    for replica in install.replicas:
        assert "PRIVATE KEY" not in replica.process.log.read_text()
    for question in (
        "get secrets -A",
        "list secrets -n gpu-policy",
        "list pods -A",
        "update nodes",
        "list configmaps -A",
        "update configmaps/gpu-policy -n gpu-policy",
        "update mutatingwebhookconfigurations/other",
    ):
        assert (
            install.plane.kubectl("auth", "can-i", *question.split(), f"--as={ACCOUNT}", check=False).stdout.strip()
            == "no"
        )


def test_2000_pods_from_100_clients(install):
    before = install.failed_calls()
    with Load(install.plane, clients=100, most=2000) as load:
        load.wait()
    assert (load.created, load.failures) == (2000, [])
    assert install.failed_calls() == before


def test_no_call_fails_while_the_policy_changes(install, load):
    # Each forbids what the one before allowed, so a pod that is placed under one is wrong under the next.
    for model in ("l4", "h100", "t4"):
        assert set_policy(install, forbidding(model)).returncode == 0
        revision = policy(rules=[{"name": "rule", "forbiddenModels": [model]}]).revision
        wait_for(
            lambda revision=revision: all(revision in replica.get("/metrics")[1] for replica in install.replicas),
            "the policy",
        )
        assert "forbidden-model" in refusal(install.plane, pod(annotations={"gpu-policy/models": model}))


def test_a_broken_policy_is_refused_at_apply(install):
    done = set_policy(install, forbidding("t44"))
    assert done.returncode == 1
    assert "[invalid-policy]" in done.stderr
    assert 'policy.yaml:8: unknown model "t44". Did you mean t4' in done.stderr
    install.plane.kubectl("create", "configmap", "something-else", *HOME, "--from-literal=policy.yaml=anything")


def test_a_policy_that_needs_a_new_registration_says_so(install):
    replica = install.replicas[0]
    set_policy(install, policy_text(exempt={"namespaces": ["monitoring"]}))
    wait_for(lambda: replica.metric("gpu_policy_registration_in_step") == 0, "the metric")
    assert "registration-out-of-step" in [line["event"] for line in replica.log_lines()]
    set_policy(install, forbidding("t4"))
    install.wait_until_in_step()


def test_no_call_fails_while_the_certificate_is_renewed(install, load):
    secret, before = install.secret(), install.served()
    old = issue(
        Pair(secret["ca.crt"], secret["ca.key"]),
        ["127.0.0.1", "gpu-policy.gpu-policy.svc"],
        datetime.now(UTC) - timedelta(days=61),
    )
    data = {"tls.crt": base64.b64encode(old.certificate).decode(), "tls.key": base64.b64encode(old.key).decode()}
    install.plane.kubectl(
        "patch", "secret", "gpu-policy-tls", *HOME, "--patch-file=/dev/stdin", stdin=json.dumps({"data": data})
    )
    (served,) = wait_for(lambda: not (now := install.served()) & before and len(now) == 1 and now, "the renewal")
    assert served.not_valid_after_utc > datetime.now(UTC) + timedelta(days=89)
    assert install.secret()["ca.crt"] == secret["ca.crt"]


def test_no_call_fails_while_the_ca_is_rotated(install, load):
    (old,) = certificates_in(install.secret()["ca.crt"])
    install.plane.kubectl("delete", "secret", "gpu-policy-tls", *HOME)

    def moved_on():
        served, bundles = install.served(), install.bundles()
        for bundle in bundles:  # at every moment, what is served is trusted
            assert all(any(is_issued_by(certificate, ca) for ca in certificates_in(bundle)) for certificate in served)
        return not any(is_issued_by(certificate, old) for certificate in served)

    wait_for(moved_on, "the new CA")
    assert certificates_in(install.secret()["ca.crt"])[1:] == [old]


def test_no_call_fails_while_a_replica_is_replaced(install, load):
    install.replace_a_replica()


def test_a_wiped_ca_bundle_is_repaired(install):
    install.plane.kubectl("replace", "-f", "-", stdin="\n".join(map(json.dumps, install.objects[-2:])))
    wait_for(lambda: install.bundles() == {install.secret()["ca.crt"]}, "the repair")
    wait_until_called(install.plane, *install.replicas)


def test_one_command_turns_the_webhook_off_and_it_stays_off(install):
    install.plane.kubectl(
        "delete",
        "mutatingwebhookconfiguration,validatingwebhookconfiguration",
        "-l",
        "app.kubernetes.io/name=gpu-policy",
    )
    wait_for(lambda: refusal(install.plane, pod(annotations={"gpu-policy/models": "t4"})) is None, "admission to stop")
    wait_for(lambda: install.replicas[0].metric("gpu_policy_registration_in_step") == 0, "the server to notice")
    assert install.bundles() == set()

    install.plane.apply(*install.objects[-2:])
    wait_for(lambda: install.bundles() == {install.secret()["ca.crt"]}, "the CA to be published again")
    wait_until_called(install.plane, *install.replicas)
    install.wait_until_in_step()
