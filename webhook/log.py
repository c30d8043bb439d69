"""Writes the server's log: one JSON object on each line of standard output, so that users' text stays text."""

import contextlib
import os
import time
import traceback

import orjson


def log(event: str, level: str = "info", **fields: object) -> None:
    line = orjson.dumps({"time": round(time.time(), 3), "level": level, "event": event, **fields}, default=str)
    with contextlib.suppress(OSError):  # a log that cannot be written must not fail a review
        os.write(1, line + b"\n")


def log_fault(error: BaseException, **fields: object) -> None:
    """Logs a bug of ours. The exception's message is left out, since it could hold a part of the pod."""
    frames = [
        f"{frame.filename.rpartition('/webhook/')[2]}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    log("fault", "error", exception=type(error).__name__, frames=frames[-8:], **fields)


class Condition:
    """Logs a problem when it starts or changes, and not on every retry."""

    def __init__(self, event: str, **fields: object) -> None:
        self._event, self._fields, self._problem = event, fields, ""

    def failed(self, problem: object) -> None:
        """Logs the problem as a warning, unless it is the same as the last one."""
        if str(problem) != self._problem:
            self._problem = str(problem)
            log(self._event, "warning", error=self._problem, **self._fields)

    def cleared(self) -> None:
        """Logs that the problem is over, if there was one."""
        if self._problem:
            self._problem = ""
            log(f"{self._event}-cleared", "info", **self._fields)

    def update(self, problem: str) -> None:
        """Takes note of the problem, or that there is none if it is empty."""
        if problem:
            self.failed(problem)
        else:
            self.cleared()
