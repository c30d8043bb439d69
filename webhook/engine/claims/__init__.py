"""Judges pods that claim their GPUs through DRA, and writes the selector that keeps a claim to its cards."""
