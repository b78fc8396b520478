"""The quadcopter course."""

from airschool.tasks.course.task import Course

__all__ = ["Course"]
