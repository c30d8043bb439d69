"""`explain` shows the rules that match a pod, and what stops it on each node."""
