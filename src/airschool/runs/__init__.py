"""A training run: its settings, its driver and its folder."""
