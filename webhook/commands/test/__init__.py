"""`test` runs a team's own tests of its policy, which are written in the GPUPolicyTest format."""
