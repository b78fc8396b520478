"""Gates and poles: where they stand, how near a vehicle comes to them, and when it passes."""
