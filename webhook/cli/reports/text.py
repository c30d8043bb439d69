"""Writes findings as people read them, and holds what the reports for CI share."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

from webhook.cli.results import Report, Result
from webhook.cli.terminal import SEVERITY_COLOURS, paint
from webhook.engine.findings import Severity
from webhook.files.document import InputError
from webhook.kube.fields import Json
from webhook.text import counted, printable

UNREADABLE = "unreadable-input"


class Problem(NamedTuple):
    """A finding or an unreadable input, at its line."""

    file: str
    line: int
    severity: Severity
    code: str
    message: str


def problems(report: Report) -> Iterator[Problem]:
    for error in report.errors:
        yield Problem(from_checkout(error.file), error.line or 1, "error", UNREADABLE, str(error))
    for result in report.results:
        for finding in result.verdict.findings:
            file, message = from_checkout(result.document.file), "\n".join(finding.render(result.template.title))
            if origin := result.document.rendered_from:
                message += f"\nin {printable(origin)}"
            yield Problem(file, result.line_of(finding), finding.severity, finding.code, message)


def from_checkout(file: str) -> str:
    """Returns the file's plain path from the working folder, or its own path if it lies elsewhere.

    CI finds a file only by such a path: one with no ./ that is not absolute.
    """
    path = Path(os.path.normpath(file))
    return str(path.relative_to(Path.cwd()) if path.is_absolute() and path.is_relative_to(Path.cwd()) else path)


def finding_lines(result: Result) -> Iterator[str]:
    for finding in result.verdict.findings:
        label = "denied" if finding.severity == "error" else finding.severity
        headline, *details = finding.render(result.template.title)
        yield f"{paint(label + ':', SEVERITY_COLOURS[finding.severity])} {headline}"
        yield from (f"  {detail}" for detail in details)
        if line := result.line_of(finding):  # a live object has none
            yield f"  at {place(result, result.document.file, line)}"


def place(result: Result, file: str, line: int) -> str:
    """Returns `file:line`, after the name of the Helm template if the document was rendered from one.

    The line is one of the rendered text, so it does not go with the template's name.
    """
    origin = result.document.rendered_from
    return printable(f"{origin} (rendered: {file}:{line})" if origin else f"{file}:{line}")


def echo_errors(errors: Iterable[InputError]) -> None:
    for error in errors:
        for line in str(error).splitlines():  # an invalid policy or suite has a line for each fault
            click.echo(f"{paint('error:', 'red')} {line}", err=True)


def errors_json(errors: Iterable[InputError]) -> list[Json]:
    return [{"file": error.file, "line": error.line, "message": error.cause} for error in errors]


def summary(report: Report) -> str:
    """Returns the last line of a report, which counts pod specs, files, denials and warnings."""
    verdicts = [result.verdict for result in report.results]
    warnings = sum(finding.severity == "warning" for verdict in verdicts for finding in verdict.findings)
    specs = sum(bool(result.template.path) for result in report.results)
    denied = sum(not verdict.allowed for verdict in verdicts)
    text = (
        f"{counted(specs, 'pod spec')} in {counted(report.files, 'file')}, "
        f"{sum(verdict.checked for verdict in verdicts):,} checked for GPUs: "
        f"{denied:,} denied, {counted(warnings, 'warning')}"
    )
    unreadable = len({error.file for error in report.errors})
    return f"{text}; {counted(unreadable, 'file')} could not be read" if unreadable else text
