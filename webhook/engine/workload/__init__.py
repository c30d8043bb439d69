"""Prepares a whole workload for its checks: its pod sets, their defaults, and the room that they have."""
