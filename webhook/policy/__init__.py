"""Holds the policy's schema, its loader and its compiled form, and the finding codes."""
