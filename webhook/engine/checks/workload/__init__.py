"""Checks on a workload as a whole, once its templates are judged. The list below is all of them.

Each yields a finding together with the verdict of the template that it is reported on.
"""

from collections.abc import Callable, Iterable

from webhook.engine.checks.workload.judged import JudgedWorkload as JudgedWorkload
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict

ON_WORKLOAD: tuple[Callable[[JudgedWorkload], Iterable[tuple[Verdict, Finding]]], ...] = ()
