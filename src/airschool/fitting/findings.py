"""What the stages of a fit have found, and how one such value is shown."""

from collections.abc import Mapping
from typing import NamedTuple

from airschool.fitting.unexplained import Disturbance

SHORT = 15.0  # s of flight, below which there are too few stretches to judge small effects by

type StandardErrors = Mapping[str, float | None]  # by parameter; None where not determined


class Findings(NamedTuple):
    parameters: Mapping[str, float]
    errors: StandardErrors
    gains: Mapping[str, float]  # what each optional term that was taken saved on held-out stretches
    force: Disturbance | None
    torque: Disturbance | None


class FittedValue(NamedTuple):
    name: str
    value: float
    standard_error: float | None  # None where the log does not determine it; 0 for a plain measurement
    unit: str
