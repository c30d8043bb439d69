"""Nodes whose labels name no model, with the real API server and scheduler."""

from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, pod, policy_text, write
from tests.cluster.helpers import namespace, refusal
from tests.engine.judging import wants
from tests.gpus.test_identify import HAMI, register
from tests.gpus.test_selection import L4, keyed, typed
from tests.gpus.test_shares import TESLA, hami

NODES = {
    "t4": hami(TESLA, name="listed-t4"),
    "l4": hami(L4, name="listed-l4"),
    "v100": typed("typed", "Standard_NC6s_v3"),
    "mi210": keyed("keyed", "MI210"),
}


def test_pods_are_bound_by_what_else_shows_the_card_and_verdicts_follow_the_nodes_list(plane, tmp_path):
    plane.kubectl("create", "-f", write(tmp_path / "nodes.json", *NODES.values()))
    plane.apply(namespace("gpu-policy"))
    policy = tmp_path / "policy.yaml"
    policy.write_text(policy_text())
    with WebhookServer("--policy", policy, "--kubeconfig", plane.kubeconfig) as server:
        server.register(plane, "--policy", policy)
        for model in NODES:
            plane.create_pod(pod(model, annotations=wants(models=model)))
        assert [plane.bound_node(model) for model in NODES] == [each["metadata"]["name"] for each in NODES.values()]

        two = pod(limits={GPU: 2})
        assert "each is a different card" in refusal(plane, two)
        assert "nodeName skips the scheduler" in refusal(plane, pod(nodeName="listed-t4"))

        plane.kubectl("annotate", "--overwrite", "node", "listed-t4", f"{HAMI}={register(TESLA, TESLA)}")
        wait_for(lambda: not refusal(plane, two), "the second card to be seen")
