"""Writes findings as GitHub Actions' workflow commands, which it shows beside the lines of a pull request."""

from collections.abc import Iterator

from webhook.cli.reports.text import Problem, problems, summary
from webhook.cli.results import Report
from webhook.files.reader import STDIN

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def github_lines(report: Report) -> Iterator[str]:
    yield from map(_command, problems(report))
    yield summary(report)


def _command(problem: Problem) -> str:
    place = {} if problem.file == STDIN else {"file": problem.file, "line": str(problem.line)}
    properties = {**place, "title": f"gpu-policy {problem.code}"}
    written = ",".join(f"{key}={value.translate(_IN_PROPERTY)}" for key, value in properties.items())
    return f"::{_COMMANDS[problem.severity]} {written}::{problem.message.translate(_IN_MESSAGE)}"
