"""Policies for PX4: as a module of its own, or as the file that its `mc_raptor` loads."""
