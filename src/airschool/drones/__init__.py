"""The drone that a task holds, the software on board it, and where it may start and go."""
