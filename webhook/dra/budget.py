"""Bounds the work that a pod's claims can cause.

It counts steps, so that a verdict can be repeated. The limit on time is for a selector that costs far more than its
text shows.
"""

from dataclasses import dataclass

# A step is at most about a microsecond.
STEPS = 100_000
SECONDS = 0.075


class Undecided(Exception):
    """The claims have no verdict. The text says why."""


@dataclass(slots=True)
class Budget:
    """The steps and the time that are left for one pod's claims. Spending more raises Undecided."""

    left: int = STEPS
    seconds: float = SECONDS  # the processor time that is left for the evaluator of selectors

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise Undecided("its claims are too complex to work out")
