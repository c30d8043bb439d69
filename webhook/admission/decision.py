"""Defines what we decide on a request, and is the one place that turns it into a response."""

import base64
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

import orjson

from webhook.admission.request import API_VERSION
from webhook.engine.findings import Finding
from webhook.fleet.filters.filter import Addition
from webhook.kube.fields import Json
from webhook.text import listed, printable, shorten

# The API server may cut a longer warning, and drops all that come after the total.
_WARNING_CHARACTERS, _ALL_WARNINGS_CHARACTERS = 256, 4096
_MOST_ERRORS = 10


@dataclass(slots=True)
class Decision:
    title: str = ""
    findings: list[Finding] = field(default_factory=list)
    patch: list[Json] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)  # the names of those that the patch comes from
    withheld: Sequence[Addition] = ()  # what enforce mode would add as well
    lacks_namespace: bool = False
    answer: str = ""  # the reply to an author's question, which is sent as a refusal

    @property
    def allowed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def result(self) -> str:
        """Returns "denied", "patched" or "allowed"."""
        if not self.allowed:
            return "denied"
        return "patched" if self.patch else "allowed"


def write_response(uid: str, decision: Decision) -> bytes:
    """Returns the body of the AdmissionReview that answers the request with this uid."""
    response: Json = {"uid": uid, "allowed": True}
    if decision.answer:
        response.update(allowed=False, status={"code": 403, "reason": "Forbidden", "message": decision.answer})
    if decision.findings:
        errors = [finding for finding in decision.findings if finding.severity == "error"]
        if errors:
            parts = ["\n  ".join(finding.render(decision.title)) for finding in errors[:_MOST_ERRORS]]
            if len(errors) > _MOST_ERRORS:
                parts.append(f"and {len(errors) - _MOST_ERRORS} more")
            response.update(allowed=False, status={"code": 403, "reason": "Forbidden", "message": "\n".join(parts)})
        if warnings := [finding for finding in decision.findings if finding.severity == "warning"]:
            response["warnings"] = _warnings(decision.title, warnings)
        response["auditAnnotations"] = _audit_annotations(decision)
    if decision.patch and response["allowed"]:
        response.update(patchType="JSONPatch", patch=base64.b64encode(orjson.dumps(decision.patch)).decode())
    return orjson.dumps({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response})


def _warnings(title: str, findings: list[Finding]) -> list[str]:
    """Returns the findings as warnings, as many as the API server keeps.

    A warning is one short line, so a long finding takes several. Each starts with the code.
    """
    lines: list[str] = []
    room = _ALL_WARNINGS_CHARACTERS - 80
    for done, finding in enumerate(findings):
        prefix = f"[{finding.code}] "
        text = finding.headline(shorten(title))
        if details := finding.lines[1:]:
            text = " ".join([f"{text}.", *(_sentence(printable(line)) for line in details)])
        pieces = textwrap.wrap(text[:1500], _WARNING_CHARACTERS - len(prefix), break_on_hyphens=False)
        room -= sum(len(prefix) + len(piece) for piece in pieces)
        if room < 0:
            return [*lines, f"{len(findings) - done} more warnings: see them with `gpu-policy check`"]
        lines += (prefix + piece for piece in pieces)
    return lines


def _sentence(line: str) -> str:
    """Returns a finding's line as a sentence, so that it can be joined to the others."""
    line = f"It{line[2:]}" if line.startswith("it ") else line
    return line if line.endswith((".", "?", "}")) else f"{line}."


def _audit_annotations(decision: Decision) -> dict[str, str]:
    """Returns the annotations for the audit log. The API server puts the webhook's name before each key."""
    annotations = {"findings": listed((finding.code for finding in decision.findings), most=30)}
    if audited := [finding for finding in decision.findings if finding.severity == "info"]:
        headlines = (finding.render(decision.title)[0] for finding in audited[:_MOST_ERRORS])
        annotations["audited"] = shorten("; ".join(headlines), 2000)
    return annotations
