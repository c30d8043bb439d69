"""Writes findings as GitHub Actions' workflow commands, which it shows beside the lines of a pull request."""

from collections.abc import Iterator

from webhook.cli.reports.text import Problem, problems, summary
from webhook.cli.results import Report
from webhook.files.reader import STDIN
from webhook.text import printable

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def github_lines(report: Report, strict: bool) -> Iterator[str]:
    yield from map(_command, problems(report, strict))
    if report.remarks:  # they hold users' paths, so they are escaped like any message
        yield "::notice title=gpu-policy::" + "\n".join(map(printable, report.remarks)).translate(_IN_MESSAGE)
    yield summary(report)


def _command(problem: Problem) -> str:
    place = {} if problem.file == STDIN else {"file": problem.file, "line": str(problem.line)}
    properties = {**place, "title": f"gpu-policy {problem.code}"}
    written = ",".join(f"{key}={value.translate(_IN_PROPERTY)}" for key, value in properties.items())
    return f"::{_COMMANDS[problem.severity]} {written}::{problem.message.translate(_IN_MESSAGE)}"
