"""This package is the only caller of the Kubernetes API."""
