"""A real control plane and a running webhook on loopback, for the demo, the tests and the benchmarks."""
