"""`init` works out a first policy from a fleet, and writes it with comments."""
