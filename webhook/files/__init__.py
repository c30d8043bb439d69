"""Reads users' YAML and JSON to the same values as kubectl, within limits, and remembers the lines."""
