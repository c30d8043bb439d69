"""Random fleets, policies and pods whose truth is known, and an oracle for them that shares no code with the engine."""

from typing import NamedTuple

from hypothesis import strategies as st

from tests.builders import GPU, GPU_TAINT, PRODUCT, node, pod

GKE, KARPENTER = "cloud.google.com/gke-accelerator", "karpenter.k8s.aws/instance-gpu-name"
KARPENTER_MEMORY, PARTITION = "karpenter.k8s.aws/instance-gpu-memory", "cloud.google.com/gke-gpu-partition-size"
MIG = "nvidia.com/mig-1g.10gb"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Kind(NamedTuple):
    model: str | None
    memory: int | None  # of what one nvidia.com/gpu gives
    labels: dict
    has: dict | None = None


KINDS = [
    Kind("t4", 16, {PRODUCT: "Tesla-T4"}),
    Kind("t4", 16, {PRODUCT: "Tesla-T4-SHARED"}),
    Kind("l4", 24, {PRODUCT: "NVIDIA-L4"}),
    Kind("a100-40gb", 40, {PRODUCT: "NVIDIA-A100-SXM4-40GB"}),
    Kind("a100-80gb", 80, {PRODUCT: "NVIDIA-A100-SXM4-80GB"}),
    Kind("h100", 80, {PRODUCT: "NVIDIA-H100-80GB-HBM3"}),
    Kind("h100", 10, {PRODUCT: "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb"}),
    Kind("h100", 80, {PRODUCT: "NVIDIA-H100-80GB-HBM3", f"{MIG}.count": "7"}, {MIG: 7}),
    Kind("t4", 16, {GKE: "nvidia-tesla-t4"}),
    Kind("l4", 24, {GKE: "nvidia-l4", PRODUCT: "NVIDIA-L4"}),
    Kind("a100-40gb", 40, {GKE: "nvidia-tesla-a100"}),
    Kind("a100-40gb", 5, {GKE: "nvidia-tesla-a100", PARTITION: "1g.5gb"}),
    Kind("t4", 16, {KARPENTER: "t4", KARPENTER_MEMORY: "16384", PRODUCT: "Tesla-T4"}),
    Kind("a100-40gb", 40, {KARPENTER: "a100", KARPENTER_MEMORY: "40960"}),
    Kind("a100-80gb", 80, {KARPENTER: "a100", KARPENTER_MEMORY: "81920"}),
    Kind("a100-80gb", 80, {KARPENTER: "a100", KARPENTER_MEMORY: "81920", PRODUCT: "NVIDIA-A100-SXM4-80GB"}),
    Kind("h100", 80, {"accelerator": "h100"}),
    Kind("l4", 24, {"accelerator": "nvidia", PRODUCT: "NVIDIA-L4"}),
    Kind(None, None, {}),
]
NAMES = ["t4", "l4", "a100", "a100-40gb", "a100-80gb", "h100", "h200"]
VALUES = {
    "zone": ["a", "b"],
    "kubernetes.io/hostname": ["n0", "n1"],
    **{key: sorted({kind.labels[key] for kind in KINDS if key in kind.labels}) for key in (PRODUCT, GKE, KARPENTER)},
}
TEAM_TAINT = {"key": "team", "value": "a", "effect": "NoSchedule"}
TEAM_TOLERATION = {"key": "team", "operator": "Exists"}


class Machine(NamedTuple):
    kind: Kind
    node: dict


def some_of(one_in=3, **fields):
    """A mapping in which each field is present now and then."""

    @st.composite
    def build(draw):
        present = st.sampled_from([False] * (one_in - 1) + [True])
        return {name: draw(values) for name, values in fields.items() if draw(present)}

    return build()


def choice(*values):
    return st.sampled_from(values)


names = st.lists(choice(*NAMES), min_size=1, max_size=3, unique=True)
modes = choice("enforce", "enforce", "warn", "audit")
keys = choice("zone", "zone", *VALUES)
selectors = keys.flatmap(lambda key: choice(*({key: value} for value in VALUES[key])))


@st.composite
def expressions(draw):
    key, operator = draw(keys), draw(choice("In", "NotIn", "Exists", "DoesNotExist"))
    if operator in ("Exists", "DoesNotExist"):
        return {"key": key, "operator": operator}
    values = draw(st.lists(choice(*VALUES[key]), min_size=1, max_size=3, unique=True))
    return {"key": key, "operator": operator, "values": values}


terms = st.fixed_dictionaries({"matchExpressions": st.lists(expressions(), min_size=1, max_size=2)})
odd_terms = choice(
    {},
    {"matchExpressions": None},
    {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n0"]}]},
    {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["n1"]}], "future": 1},
)


@st.composite
def fleets(draw):
    machines = []
    for number, kind in enumerate(draw(st.lists(choice(*KINDS), min_size=2, max_size=7))):
        labels = {**kind.labels, "zone": draw(choice("a", "b"))}
        taints = draw(choice([], [GPU_TAINT], [GPU_TAINT], [TEAM_TAINT]))
        made = node(f"n{number}", gpus=draw(choice(8, 2)), labels=labels, has=kind.has, taints=taints)
        machines.append(Machine(kind, made))
    return machines


restrictions = {"allowedModels": names, "forbiddenModels": names, "maxGpuMemory": choice(10, 24, 40, 80)}
settings = some_of(
    nodeSelector=selectors,
    nodeSelectorTerms=st.lists(terms, min_size=1, max_size=2),
    tolerations=choice([TEAM_TOLERATION]),
    schedulerName=choice("volcano"),
    runtimeClassName=choice("nvidia"),
    annotations=choice({"example.com/queue": "a"}, {"note": "the rule's"}),
)
pools = choice(*(kind for kind in KINDS if kind.model)).map(
    lambda kind: [{"name": "burst", "labels": kind.labels, "allocatable": {GPU: 8}}]
)


def policies(rule, **fields):
    rules = st.lists(rule, min_size=1, max_size=2).map(lambda rs: [{"name": f"r{i}", **r} for i, r in enumerate(rs)])
    rest = some_of(
        autoscaler=choice("present"),
        poolsComplete=st.booleans(),
        pools=pools,
        models=choice({"h100": {"tolerations": [TEAM_TOLERATION]}}),
        **fields,
    )
    return st.builds(lambda rules, rest: {"rules": rules, **rest}, rules, rest)


restricting_policies = policies(some_of(**restrictions, preferredModels=names))
any_policies = policies(
    some_of(**restrictions, defaultModels=names, preferredModels=names, set=settings, mode=modes),
    mode=modes,
    checks=choice({"never-fits": "warn"}, {"forbidden-model": "warn"}, {"conflict": "ignore"}),
)
enforcing_policies = policies(some_of(**restrictions, defaultModels=names, preferredModels=names, set=settings))

wishes = some_of(
    4,
    **{f"gpu-policy/{key}": names.map(", ".join) for key in ("models", "exclude-models", "prefer-models")},
    **{"gpu-policy/min-gpu-memory": choice("10", "24", "40", "80"), "note": choice("the author's")},
)
specs = some_of(
    4,
    nodeSelector=selectors | st.none(),
    affinity=st.lists(terms | odd_terms, min_size=1, max_size=3).map(
        lambda terms: {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}, "podAffinity": {}}
    ),
    tolerations=choice(None, [], [TEAM_TOLERATION], [{"operator": "Exists"}]),
    schedulingGates=choice([{"name": "example.com/wait"}], [{"name": "kueue.x-k8s.io/admission"}]),
    schedulerName=choice("default-scheduler", "mine"),
    future=choice({"unknown": [1, None]}),
)
pods = st.builds(
    lambda limits, annotations, spec, bound: pod(limits=limits, annotations=annotations or None, **spec, **bound),
    choice({GPU: 1}, {GPU: 1}, {GPU: 4}, {MIG: 1}),
    wishes,
    specs,
    some_of(10, nodeName=choice("n0", "n1")),
)


def selects(spec, node):
    name, labels = node["metadata"]["name"], node["metadata"]["labels"]

    def holds(expression, value):
        within = value in expression.get("values", ())
        outcomes = {"In": within, "NotIn": not within, "Exists": value is not None, "DoesNotExist": value is None}
        return outcomes[expression["operator"]]

    def meets(term):
        results = [holds(e, labels.get(e["key"])) for e in term.get("matchExpressions") or ()]
        results += [holds(e, name) for e in term.get("matchFields") or ()]
        return bool(results) and all(results)

    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)
    return (
        spec.get("nodeName", name) == name
        and (spec.get("nodeSelector") or {}).items() <= labels.items()
        and (required is None or any(map(meets, required["nodeSelectorTerms"])))
    )


def has_room(spec, node):
    limits, has = spec["containers"][0]["resources"]["limits"], node["status"]["allocatable"]
    return all(int(has.get(name, 0)) >= count for name, count in limits.items())


def is_permitted(kind, pod, rules):
    """Whether the card that the pod would get on this kind of node is one that it wants and may have."""

    def is_one_of(names):
        return kind.model is not None and bool({kind.model, kind.model.partition("-")[0]} & set(names))

    asked = {key.partition("/")[2]: value for key, value in pod["metadata"].get("annotations", {}).items()}
    memory = 10 if MIG in pod["spec"]["containers"][0]["resources"]["limits"] else kind.memory
    return (
        ("models" not in asked or is_one_of(asked["models"].split(", ")))
        and not is_one_of(asked.get("exclude-models", "").split(", "))
        and (memory or 0) >= int(asked.get("min-gpu-memory", 0))
        and all(is_one_of(rule["allowedModels"]) for rule in rules if "allowedModels" in rule)
        and not any(is_one_of(rule.get("forbiddenModels", ())) for rule in rules)
        and all(memory and memory <= rule["maxGpuMemory"] for rule in rules if "maxGpuMemory" in rule)
    )
