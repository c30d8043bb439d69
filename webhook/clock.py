"""Reads the date, which is handed to the core, since the core may not read the clock."""

import time


def today() -> str:
    """Returns the date in UTC, as YYYY-MM-DD."""
    return time.strftime("%Y-%m-%d", time.gmtime(time.time()))


def now() -> str:
    """Returns the time in UTC, as Kubernetes writes it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time()))
