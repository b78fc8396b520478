"""Flying an export inside real firmware, with our physics in lockstep."""
