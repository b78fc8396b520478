"""Copter landing, and pursuit with an event camera."""
