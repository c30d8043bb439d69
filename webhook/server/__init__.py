"""Flask and gunicorn: routes, limits, probes, metrics and reloads."""
