"""A whole workload as its checks need it: its pod sets, their defaults, and the room that they have."""
