"""Places GPU pods on the right card, or refuses them with the fix.

The command line and the HTTP routes are the interface. Nothing in this package is a public Python API.
"""

__version__ = "0.1.0"
