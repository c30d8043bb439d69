"""Finds what runs in a cluster now, and who owns it. No verdict depends on this."""
