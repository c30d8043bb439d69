from dev.dra_differential import compare


def test_the_allocator_and_kube_scheduler_accept_the_same_nodes(plane):
    plane.stop_scheduler()

    result = compare(plane, pods=120, seed=0)

    assert not result.disagreements, "\n\n".join(result.disagreements[:3])
    assert min(result.verdicts["fits"], result.verdicts["never"]) >= 40
    assert result.verdicts["unknown"] < result.verdicts.total() / 4
