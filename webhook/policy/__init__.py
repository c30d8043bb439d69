"""The policy's schema and loader, and the finding codes."""
