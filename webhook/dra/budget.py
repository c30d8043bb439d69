"""Bounds the work that a pod's claims can cause. It counts steps and not time, so that a verdict can be repeated."""

from dataclasses import dataclass

# A step is at most about a microsecond.
STEPS = 100_000


class Undecided(Exception):
    """The claims have no verdict. The text says why."""


@dataclass(slots=True)
class Budget:
    left: int = STEPS

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise Undecided("its claims are too complex to work out")
