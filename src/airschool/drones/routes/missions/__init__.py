"""Missions from ground stations: reading their files, and carrying out their commands."""
