"""Writes verdicts as JUnit XML: a suite for each file, and a test case for each pod spec."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from webhook.cli.reports.text import NOT_EVALUATED, UNREADABLE, from_checkout, place
from webhook.cli.results import Report, Result
from webhook.engine.findings import Finding
from webhook.files.document import InputError
from webhook.kube.fields import dotted
from webhook.text import printable


def junit_xml(report: Report, strict: bool) -> str:
    by_file: dict[str, list[Element]] = defaultdict(list)
    for result in report.results:
        by_file[result.document.file].append(_judged(result, strict))
    for error in report.errors:
        by_file[error.file].append(_unreadable(error))
    for note in report.notes:
        for file, line in note.places if note.is_gap else ():
            by_file[file].append(_unchecked(note.message, file, line, strict))
    root = Element("testsuites", _counts([case for cases in by_file.values() for case in cases]), name="gpu-policy")
    for file, cases in by_file.items():
        SubElement(root, "testsuite", _counts(cases), name=printable(from_checkout(file))).extend(cases)
    indent(root)
    # ASCII with character references is right in whatever encoding the output is written.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="us-ascii").decode()}'


def _counts(cases: list[Element]) -> dict[str, str]:
    """Returns the attributes that count a suite's tests, failures and errors."""
    failures, errors = (sum(case.find(tag) is not None for case in cases) for tag in ("failure", "error"))
    return {"tests": str(len(cases)), "failures": str(failures), "errors": str(errors)}


def _case(name: str, file: str, line: int) -> Element:
    shown = printable(from_checkout(file))  # XML has no way to write most control characters
    return Element("testcase", name=printable(name), classname=shown, file=shown, line=str(line))


def _judged(result: Result, strict: bool) -> Element:
    """Returns the test case for one pod spec. Findings that do not fail it go into its output."""
    failing = result.failing(strict)
    line = result.line_of(failing[0]) if failing else result.document.line
    name = ", ".join(filter(None, (result.template.title, dotted(result.template.path))))
    case = _case(name, result.document.file, line)
    if failing:
        failure = SubElement(case, "failure", type=failing[0].code, message=printable(failing[0].lines[0]))
        failure.text = _text(result, failing)
    if others := [finding for finding in result.verdict.findings if finding not in failing]:
        SubElement(case, "system-out").text = _text(result, others)
    return case


def _text(result: Result, findings: list[Finding]) -> str:
    file = from_checkout(result.document.file)
    return "\n".join(
        f"{place(result, file, result.line_of(finding))}: {finding.severity}: "
        + "\n  ".join(finding.render(result.template.title))
        for finding in findings
    )


def _unchecked(message: str, file: str, line: int, strict: bool) -> Element:
    """Returns the test case for a place that could not be checked. It is skipped, or with `strict` it fails."""
    case = _case(f"checking line {line}", file, line)
    if strict:
        SubElement(case, "failure", type=NOT_EVALUATED, message=message)
    else:
        SubElement(case, "skipped", message=message)
    return case


def _unreadable(error: InputError) -> Element:
    """Returns the test case for input that could not be read."""
    line = error.line or 1
    case = _case(f"reading line {line}", error.file, line)
    SubElement(case, "error", type=UNREADABLE, message=error.cause).text = str(error)
    return case
