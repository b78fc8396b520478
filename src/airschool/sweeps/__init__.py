"""Many runs of one task: seeds, a grid or a search, on this machine or on a cluster."""
