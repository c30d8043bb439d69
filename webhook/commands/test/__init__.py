"""A team's own tests of its policy: the GPUPolicyTest format, and running it."""
