"""Reports a field that has the wrong type, and so stops the pod from being read."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.kube.fields import MalformedField, dig
from webhook.policy.policy import Policy
from webhook.workloads.templates import Template


def check_invalid_field(template: Template, error: MalformedField, policy: Policy) -> Iterator[Finding]:
    lists = (template.spec.get(key) for key in ("containers", "initContainers"))
    requests = [dig(item, "resources") for items in lists if isinstance(items, list) for item in items]
    written = str(template.spec if template.resources_only else requests).lower()
    if not any(mark in written for mark in ("gpu", "nvidia.com/", "habana.ai/", *policy.resources.site_names)):
        return  # an ordinary pod is never ours to refuse
    if template.built_in:
        yield Finding("invalid-field", error.path, (error.problem,))
    else:
        headline = f"{error.problem}, so this template is not judged; its pods are when they are made"
        yield Finding("not-evaluated", error.path, (headline,))
