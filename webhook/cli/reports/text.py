"""Writes findings as people read them, and holds what the reports for CI share."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

from webhook.cli.results import Report, Result
from webhook.cli.terminal import SEVERITY_COLOURS, note, paint
from webhook.engine.findings import Severity
from webhook.files.document import InputError
from webhook.kube.fields import Json
from webhook.text import counted, printable

UNREADABLE, NOT_EVALUATED = "unreadable-input", "not-evaluated"
_MOST_PLACES = 5


class Problem(NamedTuple):
    """A finding, a note or an unreadable input, at its line."""

    file: str
    line: int
    severity: Severity
    code: str
    message: str


def problems(report: Report, strict: bool) -> Iterator[Problem]:
    for error in report.errors:
        yield Problem(from_checkout(error.file), error.line or 1, "error", UNREADABLE, str(error))
    for result in report.results:
        for finding in result.verdict.findings:
            file, message = from_checkout(result.document.file), "\n".join(finding.render(result.template.title))
            if origin := result.document.rendered_from:
                message += f"\nin {printable(origin)}"
            yield Problem(file, result.line_of(finding), finding.severity, finding.code, message)
    for each in report.notes:
        severity: Severity = "warning" if strict and each.is_gap else "info"
        for file, line in each.places:
            yield Problem(from_checkout(file), line, severity, NOT_EVALUATED, each.message)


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

    Unless we rendered it, the line is one of the rendered text, so it does not go with the template's name.
    """
    origin = result.document.rendered_from
    if result.document.is_traced:
        is_own_file = not origin or Path(file).name == Path(origin).name
        return printable(f"{file}:{line}" if is_own_file else f"{file}:{line} (in {origin})")
    return printable(f"{origin} (rendered: {file}:{line})" if origin else f"{file}:{line}")


def echo_errors(errors: Iterable[InputError]) -> None:
    for error in errors:
        for line in str(error).splitlines():  # an invalid policy or suite has a line for each fault
            click.echo(f"{paint('error:', 'red')} {line}", err=True)


def echo_notes(report: Report, strict: bool = False) -> None:
    """Prints each note on one line, with the first of its places."""
    for each in report.notes:
        places = [f"{file}:{line}" for file, line in each.places]
        more = f" and {len(places) - _MOST_PLACES:,} more" if len(places) > _MOST_PLACES else ""
        ending = " This fails --strict." if strict and each.is_gap else ""
        note(printable(f"{each.message}: {', '.join(places[:_MOST_PLACES])}{more}.{ending}"))


def notes_json(report: Report) -> list[Json]:
    return [
        {"file": file, "line": line, "message": each.message, "failsStrict": each.is_gap}
        for each in report.notes
        for file, line in each.places
    ]


def errors_json(errors: Iterable[InputError]) -> list[Json]:
    return [{"file": error.file, "line": error.line, "message": error.cause} for error in errors]


def summary(report: Report) -> str:
    """Returns the line of a report that counts pod specs, files, denials and warnings."""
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
