"""A path from a user's file: reading it, smoothing it, and following it."""
