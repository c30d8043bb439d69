"""Turns a pod, a policy and a fleet into findings and a patch. It is pure: the webhook and every command share it."""
