"""Finds the pod templates in an object, and reads the kinds that we know."""
