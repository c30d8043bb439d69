"""Loads a server on loopback with wrk: 16 kept-alive TLS connections, from a core of its own."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.samples import Json
from dev.webhook_server import review_of

_starts = itertools.count(10_000_000, 100_000)


def cores() -> tuple[str, str]:
    """One for the server and one for wrk."""
    available = sorted(os.sched_getaffinity(0))
    if len(available) < 2 or not shutil.which("wrk"):
        sys.exit("this benchmark needs Linux, two cores and wrk (apt-get install wrk)")
    return str(available[0]), str(available[1])


def rate(url: str, pod: Json, seconds: int, varied: str = "") -> float:
    """Returns the reviews a second. Any failed request ends the benchmark.

    `varied` is a number of eight digits in the pod. Each request has another in its place.
    """
    with tempfile.NamedTemporaryFile("w") as body:
        json.dump(review_of(pod), body)
        body.flush()
        script = Path(__file__).with_name("post.lua")
        load = ["-t1", "-c16", f"-d{seconds}s", "-s", str(script), url]
        arguments = [body.name, varied, str(next(_starts))] if varied else [body.name]
        command = ["taskset", "-c", cores()[1], "wrk", *load, "--", *arguments]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.search(r"Requests/sec:\s+([0-9.]+)", output)
    if not found or "Non-2xx" in output or "Socket errors" in output:
        sys.exit(output)
    return float(found[1])
