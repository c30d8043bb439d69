from dev.differential import compare


def test_the_engine_and_kube_scheduler_accept_the_same_nodes(plane):
    result = compare(plane, pods=200, seed=0)

    assert not result.disagreements, "\n\n".join(result.disagreements[:3])
    assert min(result.verdicts["fits"], result.verdicts["never"]) >= 50
