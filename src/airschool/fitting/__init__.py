"""Flight logs, and fitting the physics to them."""
