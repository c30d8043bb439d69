"""Runs as the child process of `evaluator`. It reads calls from standard input, and writes an answer to each.

It loads the CEL library once and forks a copy of itself to do the work. When a selector kills that copy, the next one
is ready in a few milliseconds, so one tenant's crash costs the others nothing.
"""

import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from webhook.dra.cel import evaluate
from webhook.dra.evaluator import Answer, Call
from webhook.dra.outline import outline

if sys.platform != "win32":
    import resource

MOST_BYTES = 64 * 2**20
# A copy that has grown by this much is replaced, so that what one selector leaves behind cannot fail the next.
_MOST_GROWTH_KIB = 8 * 2**10
_FUNCTIONS: dict[str, Callable[..., Any]] = {"outline": outline, "evaluate": evaluate}
_INPUT_ENDED, _REPLACE_ME = 0, 3


def main() -> None:
    """Keeps one forked copy answering calls until the input ends, and answers for a copy that a selector kills."""
    evaluate("true", "", (), ())  # builds the CEL environment, which every copy then shares
    if sys.platform == "win32":  # it has neither fork nor limits, but a crash still ends only this process
        while _answer_one():
            pass
        return
    for limit, most in ((resource.RLIMIT_DATA, MOST_BYTES), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # macOS refuses the first
            resource.setrlimit(limit, (most, most))
    while True:
        if (pid := os.fork()) == 0:
            os._exit(_serve())
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        # These signals come from outside, perhaps while no call is waiting for an answer.
        if status in (_INPUT_ENDED, -signal.SIGKILL, -signal.SIGTERM):
            return
        if status != _REPLACE_ME:
            _write(Answer(None, 0, "it takes too long" if status == -signal.SIGPROF else "it crashes the CEL library"))


def _serve() -> int:
    """Answers calls in the forked copy, and returns its exit status."""
    at_first = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    while _answer_one():
        if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > at_first + _MOST_GROWTH_KIB:
            return _REPLACE_ME
    return _INPUT_ENDED


def _answer_one() -> bool:
    """Answers the next call and returns True, or returns False if there are no more."""
    try:
        call: Call = pickle.load(sys.stdin.buffer)
    except EOFError:
        return False
    started = time.thread_time()
    try:
        with _deadline(call.seconds):
            value, failure = _FUNCTIONS[call.function](*call.arguments), ""
    except MemoryError:
        value, failure = None, "it takes too much memory"
    except Exception:
        value, failure = None, "the CEL library fails on it"
    _write(Answer(value, time.thread_time() - started, failure))
    return True


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Has the kernel end this process after so much processor time. Native code cannot be interrupted otherwise."""
    if sys.platform == "win32":
        yield
        return
    signal.setitimer(signal.ITIMER_PROF, max(seconds, 0.001))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _write(answer: Answer) -> None:
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
