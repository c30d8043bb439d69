"""Kubernetes' own semantics, as plain functions that know nothing of GPUs or of their callers."""
