"""Holds one module or folder for each command, with its logic. Each is imported only when it runs."""
