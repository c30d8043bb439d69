"""No selector ends or stalls the process that judges it, or changes what the next selector gives."""

import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dev.dra_objects import AMD, CLASSES, NIC, NVIDIA, ask, card, claim, claiming, device, device_class, template
from dev.dra_objects import resource_slice as on
from dev.large_objects import BAD_SELECTORS
from dev.programs import ROOT
from tests.builders import write
from tests.dra.test_allocator import GPU, IS_H100, groups, known, outcome
from tests.dra.test_pods import MIXED, NO_H100, PURE, judged
from tests.engine.judging import rule, said
from webhook.dra.budget import Budget, Undecided
from webhook.dra.claims import read_claim
from webhook.dra.evaluator import EVALUATOR

ONE_NODE = [on("n", card("h100"), card("t4"))]


def good_selectors_still_work():
    return [outcome(ONE_NODE, ask(IS_H100, count=count)).verdict for count in (1, 2)] == ["fits", "never"]


@pytest.mark.parametrize("name", BAD_SELECTORS)
def test_a_selector_that_the_library_cannot_bear_makes_fit_unknown_and_rules_hold(name):
    request = ask(BAD_SELECTORS[name])

    verdict, _ = judged(PURE, template("c", request))
    assert (verdict.allowed, verdict.fit.verdict) == (True, "unknown")
    assert said(judged(MIXED, claim("c", request), NO_H100)[0]) == ["error forbidden-model"]
    assert said(judged(PURE, template("c", request, request), rule(maxGpusPerPod=1))[0]) == ["error too-many-gpus"]
    assert good_selectors_still_work()


@pytest.mark.parametrize(
    ("expression", "seconds", "cause"),
    [
        (BAD_SELECTORS["crash"], 60, "crashes"),
        ("[1,2,3,4,5,6,7,8,9].all(a, " * 9 + "true" + ")" * 9 + f" && {BAD_SELECTORS['empty maps']}", 0.01, "too long"),
        ("'aaaaaaaaaa'" + ".replace('', 'aaaaaaaaaa')" * 7 + " == ''", 60, "memory|crashes"),
    ],
    ids=["crash", "time", "memory"],
)
def test_the_evaluator_has_limits_of_its_own_for_what_the_estimate_misses(expression, seconds, cause):
    budget = Budget(seconds=seconds)

    with pytest.raises(Undecided, match=cause):
        EVALUATOR.call("evaluate", (expression, NVIDIA, [], ()), budget)

    assert budget.seconds == 0
    assert good_selectors_still_work()


@pytest.mark.parametrize("generation", [0, 1], ids=["the child", "its copy"])
def test_an_evaluator_that_is_killed_from_outside_costs_no_verdict(generation):
    EVALUATOR.stop()
    assert good_selectors_still_work()
    child = EVALUATOR._process.pid
    copy = int(Path(f"/proc/{child}/task/{child}/children").read_text())

    os.kill((child, copy)[generation], signal.SIGKILL)

    assert good_selectors_still_work()


@pytest.mark.parametrize("selector", [f"{BAD_SELECTORS['crash']} || device.driver == '{AMD}'", "'a'.find('a') == 'a'"])
def test_what_cannot_be_evaluated_does_not_hide_a_request_for_gpus(selector):
    classes = known([on("n", card("t4")), on("n", device({}), driver=NIC)], [device_class("any")])
    (request,) = read_claim(claim("c", ask(selector, of="any"))).alternatives

    assert classes.gpu_drivers(request, Budget()) == {NVIDIA}


def test_the_evaluator_runs_no_code_of_the_folder_that_is_checked(tmp_path):
    (tmp_path / "webhook").mkdir()
    (tmp_path / "webhook/__init__.py").write_text("open('imported', 'w')")
    held = template("c", ask(count=3))
    files = write(tmp_path / "pod.yaml", held, claiming("p", held)), write(tmp_path / "fleet.yaml", *CLASSES, *PURE)
    command = [sys.executable, "-P", "-m", "webhook", "check", files[0], "--nodes", files[1]]

    done = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)

    assert ("[never-fits]" in done.stdout, (tmp_path / "imported").exists()) == (True, False)


_VALUES = (
    *("1", "0", "-1", "1u", "1.5", "9223372036854775807", "true", "null", "''", "'1Gi'", "'1.2.3'", "b'a'", "[]", "{}"),
    *("optional.none()", "quantity('1')", "semver('1.2.3')", "int", "device", GPU, f"{GPU}.productName"),
    *(f"{GPU}.?brand", f"{GPU}.cudaComputeCapability", f"device.capacity['{NVIDIA}'].memory", "duration('1s')"),
)
_FORMS = (
    *("dyn(_)", "[_, _]", "[dyn(_), dyn(_)]", "{_: _}", "optional.of(_)", "type(_)", "size(_)", "string(_)", "_[_]"),
    *("_ == _", "_ + _", "_ / _", "_ in _", "_ || _", "_ ? _ : _", "_[?_]", "_.orValue(_)", "_.map(x, _)"),
    *("_.major()", "_.patch()", "_.asInteger()", "_.asApproximateFloat()", "_.compareTo(_)", "_.isLessThan(_)"),
    *("quantity(_)", "semver(_)", "_.format(_)", "_.substring(_)", "_.join()", "cel.bind(x, _, _)", "[?_]"),
)


def random_expression(dice, depth):
    """Each part is wrapped in dyn(), so that the type checker lets it through to the native code."""
    if not depth:
        return dice.choice(_VALUES)
    first, *others = dice.choice(_FORMS).split("_")
    return first + "".join(f"dyn({random_expression(dice, dice.randrange(depth))}){rest}" for rest in others)


def test_no_random_selector_raises_or_spoils_the_next_one():
    dice, seen = random.Random(18), set()
    for _ in range(int(os.environ.get("SELECTORS", "1500"))):
        try:
            seen.add(groups(ONE_NODE, ask(random_expression(dice, 4)))[0].outcome.verdict)
        except Undecided as error:
            seen.add(str(error).rpartition(": ")[2])
            assert good_selectors_still_work()

    assert seen >= {"fits", "never", "unknown", "it crashes the CEL library", "the CEL library fails on it"}
