"""Holds what the commands share: the entry point, options, the terminal, and verdicts on users' files."""
