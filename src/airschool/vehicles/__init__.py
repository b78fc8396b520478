"""The rigid body, the vehicles built on it, and the air they fly in."""
