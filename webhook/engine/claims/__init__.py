"""Pods that claim their GPUs through DRA, and the selector that carries rules and annotations into a claim."""
