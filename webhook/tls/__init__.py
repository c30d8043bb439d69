"""Makes and rotates certificates."""
