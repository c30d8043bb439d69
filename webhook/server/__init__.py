"""Serves reviews with Flask and gunicorn, and holds the routes, limits, probes, metrics and reloads."""
