"""The date, which the core is given and never asks for."""

import time


def today() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(time.time()))
