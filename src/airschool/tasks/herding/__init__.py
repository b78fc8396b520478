"""Herding ground robots: IARC Mission 7."""
