"""Reviews ResourceClaims, which get a selector when they are created, and the same one when they are applied again."""

from webhook.admission.decision import Decision
from webhook.admission.pods import Namespaces
from webhook.admission.request import Request
from webhook.dra.claims import Claim, read_claim
from webhook.dra.restriction import keep_selectors
from webhook.engine.engine import Engine
from webhook.kube.fields import MalformedField, dig
from webhook.sources.dra import CLAIM_TEMPLATES, RESOURCE_CLAIMS
from webhook.sources.source import Collection
from webhook.workloads.identity import name_of
from webhook.workloads.pod import read_pod_claims
from webhook.workloads.workload import read_workload

# This annotation is on the claim that the scheduler makes for a pod's extended resources.
_FOR_EXTENDED_RESOURCES = "resource.kubernetes.io/extended-resource-claim"


def review_claim(request: Request, engine: Engine, namespaces: Namespaces) -> Decision:
    """Returns the decision of the mutating webhook on a claim. An update only gets our selectors back."""
    obj = request.object or {}
    title = f"{RESOURCE_CLAIMS.kind} {request.namespace}/{name_of(obj)}"
    try:
        claim = read_claim(obj)
        if request.operation != "CREATE":
            return Decision(title, patch=keep_selectors(claim, read_claim(request.old or {})))
    except MalformedField:
        return Decision()  # the API server refuses it next, in its own words
    if dig(obj, "metadata", "annotations", _FOR_EXTENDED_RESOURCES):
        claim = claim._replace(unmodelled_field="an extended resource")
    verdict = engine.judge_claim(claim, request.namespace, namespaces.get(request.namespace))
    return Decision(title, verdict.findings, verdict.patch, verdict.rules, lacks_namespace=verdict.lacks_namespace)


def claims_named_by(request: Request) -> set[tuple[Collection[Claim], str]]:
    """Returns the kind and the key of each claim and template that the pods of a new object name."""
    if request.object is None or request.operation != "CREATE":
        return set()
    return {
        (collection, f"{request.namespace}/{name}")
        for template in read_workload(request.object, request.namespace).templates
        for _, claim, of_template in read_pod_claims(template.spec)
        for collection, name in ((RESOURCE_CLAIMS, claim), (CLAIM_TEMPLATES, of_template))
        if name
    }
