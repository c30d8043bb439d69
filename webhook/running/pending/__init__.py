"""Says why a GPU workload does not run. Start at `diagnosis.py`; each other file covers one place where pods wait."""
