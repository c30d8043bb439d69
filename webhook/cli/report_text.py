"""Findings as people read them."""

from collections.abc import Iterator

import click

from webhook.cli.terminal import paint
from webhook.text import counted, printable
from webhook.toolkit.judging import Report, Result

_LABELS = {"error": ("denied", "red"), "warning": ("warning", "yellow"), "info": ("info", "blue")}


def finding_lines(result: Result) -> Iterator[str]:
    for finding in result.verdict.findings:
        label, colour = _LABELS[finding.severity]
        headline, *details = finding.render(result.template.title)
        yield f"{paint(label + ':', colour)} {headline}"
        yield from (f"  {line}" for line in details)
        yield f"  at {printable(result.document.file)}:{result.line_of(finding)}"


def echo_errors(report: Report) -> None:
    for error in report.errors:
        click.echo(f"{paint('error:', 'red')} {error}", err=True)


def summary(report: Report) -> str:
    verdicts = [result.verdict for result in report.results]
    warnings = sum(finding.severity == "warning" for verdict in verdicts for finding in verdict.findings)
    denied = sum(not verdict.allowed for verdict in verdicts)
    text = (
        f"{counted(len(verdicts), 'pod spec')} in {counted(report.files, 'file')}, "
        f"{sum(verdict.pod is not None for verdict in verdicts):,} checked for GPUs: "
        f"{denied:,} denied, {counted(warnings, 'warning')}"
    )
    unreadable = len({error.file for error in report.errors})
    return f"{text}; {counted(unreadable, 'file')} could not be read" if unreadable else text
