"""Allowed cards -> node affinity -> additions -> patch."""
