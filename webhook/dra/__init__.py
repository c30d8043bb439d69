"""Dynamic Resource Allocation: which devices a claim can get. It knows nothing of pods, rules or findings."""
