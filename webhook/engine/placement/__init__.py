"""Turns the cards that a pod may have into node affinity, and what is added to a pod into a patch."""
