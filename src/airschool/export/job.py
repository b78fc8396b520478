"""What each format is given, and what it gives back."""

from typing import Any, NamedTuple

from airschool.export.budget import Line
from airschool.export.step import Step
from airschool.rollout.computer import FlightComputer


class Job(NamedTuple):
    scored: FlightComputer
    step: Step  # of the same computer, but with its weights rounded for `int8`
    about: str  # users' text, which a format must keep from being read as code
    int8: bool = False


class Export(NamedTuple):
    files: dict[str, bytes]
    checked: str  # how it was shown to equal the policy, or why it was not
    budget: tuple[Line, ...] = ()
    scores: dict[str, Any] | None = None  # of the `original` and the `export`, if they were flown
