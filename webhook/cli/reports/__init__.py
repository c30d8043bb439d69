"""The formats in which verdicts are printed."""
