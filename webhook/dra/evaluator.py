"""Hands every reading of a CEL selector to a child process, so that no expression can end or stall this one.

The CEL library is native code. Valid expressions exist that crash it, and it has no limit on time or memory.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from webhook.dra.budget import Budget, Undecided


class Call(NamedTuple):
    """A function of `evaluator_process` to run, and the processor time that it may take."""

    function: Literal["outline", "evaluate"]
    arguments: tuple[Any, ...]
    seconds: float


class Answer(NamedTuple):
    """What a call returned and the processor time that it took, or else why it failed."""

    value: Any
    seconds: float
    failure: str = ""


class Evaluator:
    """Runs calls in the child process, which starts at the first call and ends when this process does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.seconds = 0.0  # the processor time of all calls so far

    def call(self, function: Literal["outline", "evaluate"], arguments: tuple[Any, ...], budget: Budget) -> Any:
        """Returns the function's result, and charges its time to the budget. Raises Undecided if it fails."""
        if budget.seconds <= 0:
            raise Undecided("its selectors take too long to evaluate, or one of them cannot be evaluated")
        with self._lock:
            call = Call(function, arguments, budget.seconds)
            # A child that something else has killed is no fault of this selector, so a new one is asked.
            answer = self._ask(call) or self._ask(call) or Answer(None, 0, "its evaluator does not start")
            # A failure takes all that is left: the claims have no verdict now, and the next selector may be as bad.
            spent = call.seconds if answer.failure else answer.seconds
            self.seconds += spent
        budget.seconds -= spent
        if answer.failure:
            raise Undecided(f"a selector cannot be evaluated: {answer.failure}")
        return answer.value

    def _ask(self, call: Call) -> Answer | None:
        """Returns the child's answer, or None if the child has gone."""
        try:
            process = self._process = self._process or _start()
            assert process.stdin and process.stdout
            pickle.dump(call, process.stdin)
            process.stdin.flush()
            answer: Answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            return None
        return answer

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:  # closes the pipes, and waits
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    # With -P and our own path, the child cannot import a `webhook` package from the folder that is being checked.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "webhook.dra.evaluator_process"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


EVALUATOR = Evaluator()
