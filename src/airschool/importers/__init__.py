"""Other simulators' vehicle files, as ours."""
