"""Node groups on the real API server, read with the install's own ServiceAccount."""

import yaml

from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, cli, node, pod, write
from tests.karpenter.test_cluster import RIGHTS, code_in
from tests.kube.live import define_kinds_of
from tests.node_groups.objects import CLASS, as_yaml, compute_class, gpu, machine_deployment, machine_set, status

TWO, FOUR, IN_CLASS = pod(limits={GPU: 2}), pod(limits={GPU: 4}), pod(limits={GPU: 8}, nodeSelector={CLASS: "cards"})


def test_the_verdict_follows_each_source_and_a_snapshot_agrees(plane, tmp_path):
    plane.apply(*(obj for obj in yaml.safe_load_all(cli("manifests").stdout) if obj["kind"] in RIGHTS))
    define_kinds_of(plane, [compute_class(), machine_deployment(), machine_set()])
    names = ("infra", "team", "openshift-machine-api")
    plane.apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names))
    plane.add_nodes(node("system"))
    token = plane.kubectl("create", "token", "gpu-policy", "--namespace=gpu-policy").stdout.strip()
    account = plane.write_kubeconfig("account", token)

    # A tenant's groups, its own status that lists them, and an object that is past the limit.
    listing = as_yaml({"MachineDeployment/team/cards": (0, 2), "MachineSet/team/cards": (0, 2)})
    large = machine_deployment("team", "large", template={"metadata": {"labels": {"a": "b" * 2**19}}})
    plane.apply(machine_deployment("team", gpu_count="8"), machine_set("team"), status(listing, "team"))
    plane.api.call("POST", "/apis/cluster.x-k8s.io/v1beta1/namespaces/team/machinedeployments", large)

    with WebhookServer("--kubeconfig", account) as server:

        def becomes(a_pod, code):
            wait_for(lambda: code_in(str(server.review("/validate", a_pod))) == code, code)
            snapshot = tmp_path / "fleet.yaml"
            snapshot.write_text(cli("fleet", "--kubeconfig", account, "--output=yaml").stdout)
            assert code_in(cli("check", write(tmp_path / "pod.yaml", a_pod), "--nodes", snapshot).output) == code

        becomes(TWO, "never-fits")
        plane.apply(machine_set())
        becomes(FOUR, "fits")
        plane.apply(machine_deployment("infra"), status(as_yaml({"MachineDeployment/infra/cards": (0, 2)})))
        becomes(FOUR, "fit-unknown")
        becomes(TWO, "fits")
        plane.apply(compute_class(gpu(count=8)))
        becomes(IN_CLASS, "fits")
        plane.apply(compute_class(gpu(count=4)))
        becomes(IN_CLASS, "never-fits")
        plane.kubectl("delete", "computeclasses", "--all")
        becomes(IN_CLASS, "fit-unknown")
