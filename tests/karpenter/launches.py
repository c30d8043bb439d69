"""Random NodePools, and the plain nodes that each could launch. It shares only the table with the product."""

from tests.builders import GPU, node, pod
from tests.engine.judging import affinity
from tests.karpenter.pools import AUTO, AWS, AZURE, KINDS, POOL, TYPE, ZONE, among, need, node_pool
from webhook.gpus.instance_types import InstanceType, instance_types

# Types that the table lacks, of families that it lacks.
FUTURE = [
    InstanceType("g9.xlarge", "aws", "g9", "", "z100", "nvidia", "amd64", 1, False, 65536, 4, 16384),
    InstanceType("p9.96xlarge", "aws", "p9", "h200", "h200", "nvidia", "arm64", 16, False, 144384, 384, 2**22),
    InstanceType("g9a.8xlarge", "aws", "g9a", "", "z5", "amd", "amd64", 2, False, 8192, 32, 2**17),
    InstanceType("Standard_ND8s_Z1_v9", "azure", "NDs_v9", "", "Z1", "nvidia", "amd64", 8, False, None, 8, 2**16),
]
# Labels that the type does not decide, with the values that this world has.
FREE = {ZONE: ["a", "b", "c"], "karpenter.sh/capacity-type": ["spot", "on-demand"], "team": ["nlp", "7", "12"]}
TAINTS = [{"key": "team", "value": "nlp", "effect": "NoSchedule"}, {"key": GPU, "effect": "NoSchedule"}]


def types_of(provider):
    cloud = "azure" if provider == AZURE else "aws"
    return [t for t in (*instance_types().values(), *FUTURE) if t.cloud == cloud and t.count and t.resource]


def holds(requirement, labels):
    value, values = labels.get(requirement["key"]), requirement["values"]
    match requirement["operator"]:
        case "In" | "NotIn" as operator:
            return (value in values) == (operator == "In")
        case "Exists" | "DoesNotExist" as operator:
            return (value is not None) == (operator == "Exists")
    if not (value or "").isdigit():
        return False
    more = int(value) - int(values[0])
    return {"Gt": more > 0, "Gte": more >= 0, "Lt": more < 0, "Lte": more <= 0}[requirement["operator"]]


def random_requirement(rng, examples, bounds=("Gt", "Lt")):
    """On a label of the first example, with values that the examples have."""
    key = rng.choice(sorted(examples[0]))
    values = sorted({labels[key] for labels in examples if key in labels})
    if examples[0][key].isdigit() and rng.random() < 0.6:
        return need(key, rng.choice(bounds), max(0, int(examples[0][key]) + rng.choice([-1, 0, 1])))
    operator = rng.choice(["In"] * 6 + ["NotIn", "NotIn", "Exists", "DoesNotExist"])
    return need(key, operator, *{"In": values, "NotIn": values[-1:]}.get(operator, ()))


def random_pool(rng):
    provider = rng.choice([AWS, AWS, AUTO, AZURE])
    requirements = []
    for _ in range(rng.randint(0, 3)):
        types = rng.sample(types_of(provider), rng.randint(1, 6)) + rng.sample(
            types_of(provider)[-2:], rng.randint(0, 1)
        )
        examples = [t.labels(provider) | {k: rng.choice(v) for k, v in FREE.items()} for t in types]
        requirements.append(random_requirement(rng, examples, ("Gt", "Lt", "Gte", "Lte")))
        if rng.random() < 0.2:
            requirements[-1] = among(TYPE, *(t.name for t in types))
    limits = rng.choice([{}, {}, {GPU: rng.choice([1, 4, 8])}, {"cpu": 48}, {"memory": "256Gi"}])
    labels = rng.choice([{}, {"tier": "batch"}])
    taints = rng.sample(TAINTS, rng.randint(0, 2))
    return node_pool(*requirements, provider=provider, labels=labels, taints=taints, limits=limits)


def launched(rng, pool):
    """A node of each type that the pool allows, with a random choice of the labels that are free."""
    template, limits = pool["spec"]["template"], pool["spec"]["limits"]
    provider, requirements = template["spec"]["nodeClassRef"]["group"] + "/", template["spec"]["requirements"]
    for kind in types_of(provider):
        labels = kind.labels(provider) | template["metadata"]["labels"] | {POOL: pool["metadata"]["name"]}
        labels |= {"karpenter.sh/registered": "true", "karpenter.sh/initialized": "true"}
        labels[provider + KINDS[provider].lower()] = "default"
        labels |= {f"{AUTO}compute-type": "auto"} if provider == AUTO else {}
        for key, values in FREE.items():
            own = [r for r in requirements if r["key"] == key]
            allowed = [value for value in values if all(holds(r, {key: value}) for r in own)]
            if allowed and (own or key != "team"):
                labels[key] = rng.choice(allowed)
        counted = {kind.resource: 0 if kind.fractional else kind.count, "cpu": kind.cpus}
        over = any(counted.get(name, 0) > limit for name, limit in limits.items() if name != "memory")
        if over or ("memory" in limits and kind.memory_mib > 256 * 1024):
            continue
        if all(holds(requirement, labels) for requirement in requirements):
            labels["beta.kubernetes.io/instance-type"] = kind.name
            labels |= rng.choice([{}, {"example.com/set-after-boot": "yes"}])
            has = {kind.resource: kind.count, "cpu": kind.cpus, "memory": f"{kind.memory_mib}Mi"}
            yield node(kind.name.lower().replace("_", "-"), labels=labels, has=has, taints=template["spec"]["taints"])


def random_pod(rng, target, others):
    """One that the target often takes, and then only just."""
    has = target["status"]["allocatable"]
    examples = [
        {key: value for key, value in n["metadata"]["labels"].items() if key != "kubernetes.io/hostname"}
        for n in (target, *rng.sample(others, min(2, len(others))))
    ]
    resource = next(name for name in has if "/" in name)
    terms = [[random_requirement(rng, examples) for _ in range(rng.randint(1, 2))] for _ in range(rng.randint(0, 2))]
    return pod(
        limits={resource: rng.choice([1, int(has[resource])])},
        requests={name: has[name] for name in ("cpu", "memory") if rng.random() < 0.5},
        nodeSelector=dict(rng.sample(sorted(examples[0].items()), rng.randint(0, 3))),
        tolerations=[{"key": taint["key"], "operator": "Exists"} for taint in TAINTS],
        **({"affinity": affinity(*terms)} if terms else {}),
    )


def selects(a_pod, a_node):
    """Whether the node's labels suit a pod of `random_pod`, whose amounts and tolerations suit its target."""
    spec, labels = a_pod["spec"], a_node["metadata"]["labels"]
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    terms = required["nodeSelectorTerms"] if required else [{"matchExpressions": []}]
    return spec["nodeSelector"].items() <= labels.items() and any(
        all(holds(expression, labels) for expression in term["matchExpressions"]) for term in terms
    )
