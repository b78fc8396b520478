"""Aeroplane take-off."""

from airschool.tasks.takeoff.task import Takeoff

__all__ = ["Takeoff"]
