"""Runs suites. One that is broken does not stop the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.cli.results import Result, judge_documents
from webhook.cli.terminal import progress
from webhook.commands.test.compare import UNLABELLED, Difference, differences
from webhook.commands.test.loader import LoadedSuite, find_suites, load_suite
from webhook.engine.engine import Engine
from webhook.files.document import InputError
from webhook.fleet.snapshot import Snapshot
from webhook.kube.fields import Json, dotted
from webhook.text import quote, suggestion


class Failure(NamedTuple):
    """A pod spec whose result is not what its case expects."""

    result: Result
    differences: list[Difference]

    def to_json(self) -> Json:
        return {"result": self.result.to_json(), "differences": [d._asdict() for d in self.differences]}


class Outcome(NamedTuple):
    """How one case ended. It passed if it has no failures."""

    file: str
    line: int
    name: str
    failures: list[Failure]

    def to_json(self) -> Json:
        failures = [failure.to_json() for failure in self.failures]
        return {"file": self.file, "line": self.line, "name": self.name, "passed": not failures, "failures": failures}


@dataclass(slots=True)
class Run:
    outcomes: list[Outcome] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    used_fallback: bool = False


def run_paths(paths: Iterable[str], fallback_fleet: Snapshot | None) -> Run:
    """Runs every case of the suites at these paths. `fallback_fleet` serves the suites that name no fleet."""
    run = Run()
    cases = ((suite, i) for suite in _suites(paths, fallback_fleet, run) for i in range(len(suite.source.cases)))
    for suite, index in progress(cases, "testing"):
        run.used_fallback = run.used_fallback or suite.source.fleet is None
        try:
            run.outcomes.append(_run_case(suite, index))
        except InputError as error:
            run.errors.append(error)
    return run


def _suites(paths: Iterable[str], fallback_fleet: Snapshot | None, run: Run) -> Iterator[LoadedSuite]:
    """Yields each suite that loads, and adds the errors of the others to `run`."""
    files: list[str] = []
    for path in paths:
        try:
            files += find_suites(path)
        except InputError as error:
            run.errors.append(error)
    for file in dict.fromkeys(files):
        try:
            yield load_suite(file, fallback_fleet)
        except InputError as error:
            run.errors.append(error)


def _run_case(suite: LoadedSuite, index: int) -> Outcome:
    case, document = suite.source.cases[index], suite.document
    _check_expectation(suite, index)
    engine = Engine(suite.engine.policy.on(case.date), suite.engine.fleet) if case.date else suite.engine
    report = judge_documents(engine, suite.manifests(index), case.namespace)
    if report.errors:
        raise report.errors[0]
    if not report.results:
        raise document.error(("cases", index, "manifests"), f"case {quote(case.name)} has no pod spec to judge")
    # A Ray head or a launcher beside the workers is not what the case is about.
    relevant = [result for result in report.results if result.verdict.context or result.verdict.findings]
    compared = (Failure(result, list(differences(case.expect, result))) for result in relevant or report.results)
    return Outcome(document.file, document.line_of(("cases", index)), case.name, [f for f in compared if f.differences])


def _check_expectation(suite: LoadedSuite, index: int) -> None:
    """Raises InputError if the case expects an unknown model, or expects models or nodes and has no fleet."""
    expect, field = suite.source.cases[index].expect, ("cases", index, "expect")
    fleet, catalogue = suite.engine.fleet, suite.engine.policy.catalogue
    for key, names in (("models", expect.models), ("nodes", expect.nodes)):
        if names is not None and not fleet.certain:
            cause = f"{dotted((*field, key))} needs nodes. Name a fleet in the suite, or give --nodes or --cluster"
            raise suite.document.error((*field, key), cause)
    for position, name in enumerate(expect.models or ()):
        if name != UNLABELLED and not catalogue.resolve(name) and catalogue.read(name) not in fleet.card_names:
            cause = f"unknown model {quote(name)}. {suggestion(name, catalogue.names, 2)}"
            raise suite.document.error((*field, "models", position), cause)
