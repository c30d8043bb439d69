"""NodePools on the real API server, read with the install's own ServiceAccount."""

import yaml

from dev.demo import KARPENTER_CRDS
from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, cli, node, pod, write
from tests.karpenter.pools import COUNT, FAMILY, among, need, node_overlay, node_pool

RIGHTS = ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
CODES = ("never-fits", "fit-unknown", "no-scale-up")
FOUR = pod(limits={GPU: 4})


def code_in(text):
    return next((code for code in CODES if f"[{code}]" in text), "fits")


def test_the_verdict_follows_the_node_pools_and_a_snapshot_agrees(plane, tmp_path):
    plane.apply(*(obj for obj in yaml.safe_load_all(cli("manifests").stdout) if obj["kind"] in RIGHTS))
    plane.kubectl("create", "-f", KARPENTER_CRDS)
    plane.kubectl("wait", "--for=condition=Established", "-f", KARPENTER_CRDS)
    plane.add_nodes(node("system"))
    token = plane.kubectl("create", "token", "gpu-policy", "--namespace=gpu-policy").stdout.strip()
    account = plane.write_kubeconfig("account", token)

    with WebhookServer("--kubeconfig", account) as server:
        compared = set()

        def becomes(code):
            wait_for(lambda: code_in(str(server.review("/validate", FOUR))) == code, code)
            if code in compared:
                return
            compared.add(code)
            snapshot = tmp_path / "fleet.yaml"
            snapshot.write_text(cli("fleet", "--kubeconfig", account, "--output=yaml").stdout)
            assert code_in(cli("check", write(tmp_path / "pod.yaml", FOUR), "--nodes", snapshot).output) == code

        assert code_in(str(server.review("/validate", FOUR))) == "never-fits"
        plane.apply(node_pool(among(FAMILY, "g5")))
        becomes("fits")
        plane.apply(node_pool(among(FAMILY, "g5"), limits={GPU: 2}))
        becomes("never-fits")
        plane.apply(node_overlay({GPU: 2}))
        becomes("fit-unknown")
        plane.kubectl("delete", "nodeoverlays", "--all")
        becomes("never-fits")
        plane.apply(node_pool(among(FAMILY, "g5"), replicas=1))
        becomes("no-scale-up")
        plane.apply(node_pool(need(COUNT, "Near", 4)))
        becomes("fit-unknown")
        plane.kubectl("delete", "nodepools", "gpu")
        becomes("never-fits")
        (line,) = (line for line in server.log_lines() if line["event"] == "nodepool-unreadable")
        assert "NodePool gpu cannot be read (spec.template.spec.requirements[0].operator" in line["problem"]
