"""`audit` shows what a policy would change for the workloads and pods that exist."""
