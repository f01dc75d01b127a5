"""The kinds of voter, one file each. Internal: `Stumps` and `KernelVoters` are exported above."""
