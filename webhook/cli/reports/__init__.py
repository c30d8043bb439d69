"""Holds the formats in which verdicts are printed."""
