from dev.replicas_differential import RULES, compare


def test_kube_scheduler_never_places_more_replicas_than_a_bound_allows(plane):
    result = compare(plane, cases=60, seed=0)

    assert not result.disagreements, "\n\n".join(result.disagreements[:3])
    assert min(result.causes[rule] for rule in RULES) >= 1
    assert result.short["nothing"] <= result.short.total() // 2
