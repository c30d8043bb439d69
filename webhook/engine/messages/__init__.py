"""Words the filters' reasons why no node takes a pod: the closest shape, what it lacks, and what would fit."""
