"""Findings as people read them, and what the reports for CI share."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from webhook.cli.results import Report, Result
from webhook.cli.terminal import paint
from webhook.engine.findings import Severity
from webhook.kube.fields import Json
from webhook.text import counted, printable

_LABELS = {"error": ("denied", "red"), "warning": ("warning", "yellow"), "info": ("info", "blue")}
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
            origin = result.document.rendered_from
            message += f"\nin {printable(origin)}" if origin else ""
            yield Problem(file, result.line_of(finding), finding.severity, finding.code, message)


def from_checkout(file: str) -> str:
    """CI finds a file only by its plain path from the working folder: no ./ and no absolute path."""
    path = Path(os.path.normpath(file))
    return str(path.relative_to(Path.cwd()) if path.is_absolute() and path.is_relative_to(Path.cwd()) else path)


def finding_lines(result: Result) -> Iterator[str]:
    for finding in result.verdict.findings:
        label, colour = _LABELS[finding.severity]
        headline, *details = finding.render(result.template.title)
        yield f"{paint(label + ':', colour)} {headline}"
        yield from (f"  {detail}" for detail in details)
        if line := result.line_of(finding):  # a live object has none
            yield f"  at {place(result, result.document.file, line)}"


def place(result: Result, file: str, line: int) -> str:
    """The line is one of the rendered text, so it does not go with the template's name."""
    origin = result.document.rendered_from
    return printable(f"{origin} (rendered: {file}:{line})" if origin else f"{file}:{line}")


def echo_errors(report: Report) -> None:
    for error in report.errors:
        click.echo(f"{paint('error:', 'red')} {error}", err=True)


def errors_json(report: Report) -> list[Json]:
    return [{"file": error.file, "line": error.line, "message": error.cause} for error in report.errors]


def summary(report: Report) -> str:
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
