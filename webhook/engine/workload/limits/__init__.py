"""Finds the limits that a workload's pods put on each other. Each file yields DomainLimits for one kind of rule."""
