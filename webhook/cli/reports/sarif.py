"""Writes findings as SARIF 2.1.0, for code scanning."""

import os
import re
import urllib.parse
from pathlib import Path

from webhook import __version__
from webhook.cli.reports.text import Problem, problems
from webhook.cli.results import Report
from webhook.files.reader import STDIN
from webhook.kube.fields import Json

_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_LINK = re.compile(r"\\*\](?=\()")


def sarif_log(report: Report, strict: bool) -> Json:
    found = list(problems(report, strict))
    rules = [{"id": code} for code in sorted({problem.code for problem in found})]
    run = {
        "tool": {"driver": {"name": "gpu-policy", "version": __version__, "rules": rules}},
        "results": [_result(problem) for problem in found],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(problem: Problem) -> Json:
    place = {"artifactLocation": {"uri": _uri(problem.file)}, "region": {"startLine": problem.line}}
    return {
        "ruleId": problem.code,
        "level": _LEVELS[problem.severity],
        "message": {"text": _literal(problem.message)},
        "locations": [{"physicalLocation": place}],
    }


def _literal(message: str) -> str:
    """Returns the message escaped.

    SARIF reads {0} as a placeholder and [text](target) as a link, even in plain text.
    """
    return _LINK.sub(r"\\]", message).replace("{", "{{").replace("}", "}}")


def _uri(file: str) -> str:
    path = Path("stdin" if file == STDIN else file)
    return path.as_uri() if path.is_absolute() else urllib.parse.quote(os.fsencode(path.as_posix()))
