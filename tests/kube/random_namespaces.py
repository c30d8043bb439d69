"""Random quotas, LimitRanges, RuntimeClasses and GPU pods, each valid on its own and with amounts that often meet."""

from tests.builders import GPU
from tests.kube import objects

AMOUNTS = {
    "cpu": ["0", "100m", "500m", "1", "1500m", "2", "4", "8"],
    "memory": ["0", "0.1Gi", "512Mi", "1Gi", "2Gi", "4G", "4Gi", "8Gi"],
    "ephemeral-storage": ["1Gi", "2Gi", "4Gi", "8Gi"],
    GPU: ["1", "2", "3", "4", "8"],
}
PRIORITIES = ["low", "high"]
RUNTIME_CLASSES = [f"class-{number}" for number in range(6)]
_OPPOSITES = [["Terminating", "NotTerminating"], ["NotBestEffort"], ["CrossNamespacePodAffinity"], ["PriorityClass"]]


def _some(random, choices, chance):
    return [choice for choice in choices if random.random() < chance]


def _rising(random, resource, count):
    amounts = AMOUNTS[resource]
    return [amounts[index] for index in sorted(random.randrange(len(amounts)) for _ in range(count))]


def limit_range(random, name, namespace):
    """The API server may refuse it, for a ratio that its own min and max rule out."""
    items = []
    for kind in _some(random, ["Container"], 0.85) + _some(random, ["Pod"], 0.3):
        item = {"type": kind}
        for resource in _some(random, AMOUNTS, 0.35):
            values = dict(zip(("min", "defaultRequest", "default", "max"), _rising(random, resource, 4), strict=True))
            if resource == GPU:
                values["defaultRequest"] = values["default"]
            if random.random() < 0.5:
                values["maxLimitRequestRatio"] = random.choice(["1", "1.5", "2", "4"])
            for key in _some(random, values, 0.35):
                if kind == "Container" or not key.startswith("default"):
                    item.setdefault(key, {})[resource] = values[key]
        items.append(item)
    return objects.limit_range(name, namespace) | {"spec": {"limits": items}}


def quota(random, name, namespace):
    hard = {}
    for resource, amounts in AMOUNTS.items():
        for prefix in _some(random, ["", "requests.", "limits."], 0.4 if resource == GPU else 0.1):
            hard[prefix + resource] = random.choice(amounts[1:])
    hard |= dict.fromkeys(_some(random, ["pods", "count/pods"], 0.1), random.choice(["0", "1", "5"]))
    scopes = [random.choice(pair) for pair in _some(random, _OPPOSITES, 0.15)]
    spec = {"hard": hard, "scopes": scopes}
    if random.random() < 0.1:
        spec = {"hard": {f"requests.{GPU}": "1"}, "scopes": ["BestEffort"]}
    elif random.random() < 0.2:
        operator, values = random.choice([("In", ["high"]), ("NotIn", ["high"]), ("DoesNotExist", [])])
        expression = {"scopeName": "PriorityClass", "operator": operator, "values": values}
        spec["scopeSelector"] = {"matchExpressions": [expression]}
    return objects.quota(name=name, namespace=namespace, **spec)


def runtime_class(random, name):
    scheduling = {
        "nodeSelector": {key: random.choice("ab") for key in _some(random, ["pool", "zone"], 0.7)},
        "tolerations": [{"key": key, "operator": "Exists"} for key in _some(random, ["sandbox", "lab"], 0.5)],
    }
    overhead = {resource: random.choice(AMOUNTS[resource][1:4]) for resource in _some(random, ["cpu", "memory"], 0.6)}
    return objects.runtime_class(name, overhead, **scheduling)


def _container(random, name, gpu):
    resources = {"limits": {GPU: random.choice(AMOUNTS[GPU][:4])} if gpu else {}, "requests": {}}
    for resource in _some(random, ["cpu", "memory"], 0.65) + _some(random, ["ephemeral-storage"], 0.2):
        for side, amount in zip(("requests", "limits"), _rising(random, resource, 2), strict=True):
            if random.random() < 0.7:
                resources[side][resource] = amount
    return {"name": name, "image": "example/app", "resources": resources}


def pod_spec(random):
    containers = [_container(random, "main", gpu=True)]
    containers += [_container(random, "helper", gpu=random.random() < 0.3)] * (random.random() < 0.3)
    spec = {"restartPolicy": "Never", "containers": containers}
    if names := _some(random, ["first", "second"], 0.15):
        policies = [{}, {"restartPolicy": "Always"}]
        spec["initContainers"] = [_container(random, n, random.random() < 0.3) | random.choice(policies) for n in names]
    term = {"topologyKey": "zone", "labelSelector": {}, **random.choice([{}, {"namespaceSelector": {}}])}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    extras = [
        (0.3, "activeDeadlineSeconds", 60),
        (0.5, "priorityClassName", random.choice(PRIORITIES)),
        (0.4, "runtimeClassName", random.choice(RUNTIME_CLASSES)),
        (0.3, "nodeSelector", {random.choice(["pool", "zone"]): random.choice("ab")}),
        (0.2, "tolerations", [{"key": "sandbox", "operator": "Exists"}]),
        (0.2, "affinity", {random.choice(["podAffinity", "podAntiAffinity"]): preferred}),
        (
            0.08,
            "resources",
            {side: {"cpu": "64", "memory": "64Gi"} for side in ("limits", "requests")[: random.randint(1, 2)]},
        ),
    ]
    return spec | {key: value for chance, key, value in extras if random.random() < chance}
