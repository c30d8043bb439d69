"""Whoever does what a refusal advises gets a pod that is admitted."""

import copy
import random
import re
from collections import Counter

from tests.builders import GPU, GPU_TAINT, PRODUCT, engine, node, pod
from tests.engine.judging import A100_40, A100_80, H100, T4, verdict_of
from tests.engine.seeded import some
from tests.engine.world import TEAM_TAINT
from tests.karpenter.pools import FAMILY, TYPE, among, node_pool

MODELS, MIG = "gpu-policy/models", "nvidia.com/mig-1g.10gb"
NAMES = ["t4", "l4", "a100-40gb", "a100-80gb", "h100"]
PRODUCTS = [T4, "NVIDIA-L4", A100_40, A100_80, H100]


def random_cluster(rng):
    nodes = [node("cpu")]
    for number in range(rng.randint(2, 5)):
        product, has = rng.choice(PRODUCTS), rng.choice([{}, {}, {"cpu": 8}])
        labels = {"zone": rng.choice("ab"), **some(rng, 0.3, lab=["nlp"])}
        taints = rng.choice([[], [GPU_TAINT], [GPU_TAINT], [TEAM_TAINT]])
        gpus = rng.choice([1, 2, 4, 8])
        if product in (A100_80, H100) and rng.random() < 0.3:
            gpus, has = 0, has | {MIG: 7}
        nodes.append(node(f"n{number}", product, gpus, labels=labels, has=has, taints=taints))
    if rng.random() < 0.25:
        nodes.append(node_pool(rng.choice([among(FAMILY, "g6", "g4dn"), among(TYPE, "p5.48xlarge", "g6.xlarge")])))
    return nodes


def random_policy(rng):
    limits = some(
        rng,
        0.25,
        allowedModels=[rng.sample(NAMES, 3)],
        forbiddenModels=[rng.sample(NAMES, 2)],
        maxGpusPerPod=[2, 4],
        maxPerGpu=[{"cpu": "4"}],
        set=[{"nodeSelector": {"zone": "a"}}],
    )
    reserved = [[{"name": "lab", "nodes": {"matchLabels": {"lab": "nlp"}}, "owners": {"namespaces": ["lab"]}}]]
    return {"rules": [{"name": "team", **limits}], **some(rng, 0.4, reservations=reserved)}


def random_faulty_pod(rng):
    """Returns a pod that differs from the smallest one in a single way, so that one piece of advice must mend it."""
    selectors = [{PRODUCT: rng.choice(PRODUCTS)}, {PRODUCT: "NVIDIA-H200"}, {"zone": "c"}, {"lab": "nlp"}]
    selectors.append({TYPE: rng.choice(["p4d.24xlarge", "p5.48xlarge"])})
    return rng.choice(
        [
            pod(limits={GPU: rng.choice([2, 4, 8, 16])}),
            pod(limits={rng.choice(["amd.com/gpu", "nvidia.com/mig-3g.40gb"]): 1}),
            pod(requests={"cpu": rng.choice([6, 16, 500])}),
            pod(annotations={MODELS: rng.choice([*NAMES, "h200"])}),
            pod(annotations={"gpu-policy/min-gpu-memory": rng.choice(["40GB", "141GB"])}),
            pod(nodeSelector=rng.choice(selectors)),
        ]
    )


def changed(original, *, limits=None, cpu=None, model=None, selector=None, toleration=None):
    result = copy.deepcopy(original)
    spec, resources = result["spec"], result["spec"]["containers"][0]["resources"]
    if limits:
        resources["limits"] = limits
    if cpu:
        resources["requests"] = {"cpu": cpu}
    if model:
        result["metadata"]["annotations"] = {MODELS: model}
        spec.pop("nodeSelector", None)
    if selector is not None:
        spec["nodeSelector"] = selector
    if toleration:
        spec["tolerations"] = [{"key": toleration, "operator": "Exists"}]
    return result


def items(pattern, text):
    """Returns the items of each list that follows the pattern, without what stands in brackets."""
    lists = re.findall(
        rf"{pattern}: (.*?)(?: and \d+ more)?(?:\.(?: |$)|, with at most|, without its)", text, re.MULTILINE
    )
    return [re.sub(r" \(.*\)", "", item) for found in lists for item in found.split(", ")]


def advised(original, text):
    """Yields the kind of each piece of advice in a refusal, with the pod of someone who has taken it."""
    (resource,) = original["spec"]["containers"][0]["resources"]["limits"]
    for count in re.findall(r"(?:for at most|Ask for) (\d+) (?:cards?|or fewer)", text):
        yield "fewer", changed(original, limits={resource: int(count)})
    for cpu in re.findall(r"for at most (\w+) cpu", text):
        yield "less", changed(original, cpu=cpu)
    for model in items("(?:Choose from|You can use|fits? on|what the other nodes have)", text):
        sizes = {name: amount for amount, name in re.findall(r"(?:with at most|,) (\d+) (cpu|\S+/\S+)\b", text)}
        cpu = sizes.pop("cpu", None)
        yield "model", changed(original, model=model, limits=sizes, cpu=cpu)
    for name in items("what the nodes offer", text):
        yield "resource", changed(original, limits={name: 1})
    for name in items("a MIG slice", text):
        yield "slice", changed(original, limits={name: 1}, selector={})
    for key in re.findall(r"have (\S+): ", text) if "Change or remove the selector" in text else ():
        for value in items(f"have {re.escape(key)}", text):
            yield "selector", changed(original, selector={key: value})
    for key in re.findall(r"add the toleration {key: (\S+),", text):
        yield "toleration", changed(original, toleration=key)
    if "Remove it from the pod" in text:
        yield "removal", changed(original, selector={})


def test_a_pod_that_takes_a_refusals_advice_is_admitted():
    rng, taken, failures = random.Random(1), Counter(), []
    for _ in range(150):
        cluster, fields = random_cluster(rng), random_policy(rng)
        judge = engine(cluster, **fields)
        if not verdict_of(judge, pod()).allowed:
            continue  # the rules leave no node at all, which is for the platform team to mend
        for original in (random_faulty_pod(rng) for _ in range(12)):
            errors = [finding for finding in verdict_of(judge, original).findings if finding.severity == "error"]
            for kind, mended in advised(original, errors[0].message) if len(errors) == 1 else ():
                taken[kind] += 1
                if not (verdict := verdict_of(judge, mended)).allowed:
                    failures.append((kind, errors[0].message, verdict.findings[0].message, fields))

    assert not failures, (len(failures), failures[:3])
    assert taken.keys() >= {"fewer", "less", "model", "resource", "slice", "selector", "toleration", "removal"}
