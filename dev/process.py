"""Child processes that cannot outlive us, and waiting for things."""

import ctypes
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None
_random = random.SystemRandom()


def free_port() -> int:
    """Below the range that outgoing connections take their ports from, so that it stays free."""
    while True:
        port = _random.randrange(15000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def wait_for(condition: Callable[[], T], what: str, seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.05)
    return result


class Process:
    def __init__(self, command: Sequence[object], log: Path, env: dict[str, str] | None = None) -> None:
        self.log = log
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=os.environ | (env or {}),
                cwd=log.parent,
                start_new_session=True,
                preexec_fn=(lambda: _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)) if _libc else None,
            )

    def wait_until(self, condition: Callable[[], object], what: str, seconds: float = 90) -> None:
        wait_for(lambda: self.popen.poll() is not None or condition(), what, seconds)
        if self.popen.poll() is not None:
            raise RuntimeError(f"the process ended before {what}:\n{self.log.read_text()[-2000:]}")

    def stop(self) -> None:
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()
