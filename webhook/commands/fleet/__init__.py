"""`fleet` shows the GPUs by model, by node and by the workload that holds them."""
