"""Gets verdicts from the installed webhook, and gives them the form of those that are reached locally."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from webhook.cli.results import Report, Result
from webhook.cli.terminal import progress
from webhook.cluster.api import Api
from webhook.cluster.asking import NoAnswer, ask
from webhook.engine.claims.pod_claims import is_claim
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.files.document import Document, InputError
from webhook.files.kustomize import Patches
from webhook.fleet.fit import Fit
from webhook.kube.fields import Json
from webhook.sources.dra import CLAIM_TEMPLATES, RESOURCE_CLAIMS
from webhook.workloads.identity import name_of, namespace_of
from webhook.workloads.pod import read_pod
from webhook.workloads.workload import Workload, read_workload


@dataclass(slots=True)
class _Answered(Verdict):
    """A verdict that the webhook sent. `written` is its JSON."""

    written: Json = field(default_factory=dict)

    @property
    def patch(self) -> list[Json]:
        return list(self.written["patch"])

    @property
    def checked(self) -> bool:
        return bool(self.written["checked"])


def judge_on_server(api: Api, bare: Engine, items: Iterable[Document | InputError], namespace: str) -> Report:
    """Returns the webhook's verdicts on the documents. A namespace that gives no answer is not asked again.

    `bare` is an engine with no rules and no fleet. It judges only in the namespaces that every policy exempts.
    """
    report, patches, unanswered = Report(), Patches(), set()
    items = list(progress(items, "reading"))  # a claim may stand after the pod that names it
    claims = {
        (namespace_of(item.value, namespace), item.value["kind"], name_of(item.value)): item.value
        for item in items
        if isinstance(item, Document) and is_claim(item.value) and item.file not in patches
    }
    for item in progress(items, "asking"):
        if isinstance(item, InputError):
            report.errors.append(item)
            continue
        is_patch = item.file in patches
        workload = read_workload(item.value, namespace, is_patch)
        where = workload.namespace or namespace
        if not workload.is_judged or where in unanswered:
            continue
        try:
            if where in bare.exempt:
                verdicts = [verdict for verdict in bare.judge_workload(workload, {}) if verdict.is_reported]
            else:
                named = [claims[key] for key in dict.fromkeys(_named_claims(workload, where)) if key in claims]
                answer = ask(api, where, {"ask": "check", "object": item.value, "patch": is_patch, "claims": named})
                verdicts = list(_read_verdicts(answer, workload))
        except InputError as error:
            report.errors.append(item.error((), error.cause))
            if isinstance(error, NoAnswer):
                unanswered.add(where)
        else:
            report.results += [Result(item, workload, each.template, each, bare) for each in verdicts if each.template]
    return report


def _named_claims(workload: Workload, namespace: str) -> Iterator[tuple[str, str, str]]:
    """Yields the namespace, kind and name of each claim or claim template that the workload's pods name."""
    for template in workload.templates:
        for _, claim, from_template in read_pod(template).claims:
            kind = RESOURCE_CLAIMS.kind if claim else CLAIM_TEMPLATES.kind
            yield namespace, kind, claim or from_template


def _read_verdicts(answer: Json, workload: Workload) -> Iterator[Verdict]:
    for written in answer["verdicts"]:
        template = workload.template_at(tuple(written["path"]))
        fit = Fit(written["fit"]) if written["fit"] else None
        yield _Answered([*map(_read_finding, written["findings"])], fit=fit, template=template, written=written)


def _read_finding(written: Json) -> Finding:
    """Returns the finding without the fields that we do not know, since the webhook may be of another release."""
    fields: Json = {key: tuple(value) if isinstance(value, list) else value for key, value in written.items()}
    return Finding(**{key: fields[key] for key in fields.keys() & Finding._fields})
