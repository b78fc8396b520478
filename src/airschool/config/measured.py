"""The world that a fitted vehicle's file asks for: what its flights showed, and how unsure its fit is."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx

from airschool.core import settings, tables
from airschool.drones.buffeting import Buffeting
from airschool.drones.drone import Drone
from airschool.drones.imperfections import Imperfections
from airschool.sensors.estimator import ESTIMATORS, FLAWLESS
from airschool.sensors.readings import Noise
from airschool.vehicles.file import Measured, MultirotorFile
from airschool.vehicles.variation import Randomisation

MARGIN = 0.25  # either side of a measured delay, and above a measured sag
DELAY_ERROR = 0.005  # s: half a step of the fit's clock


def world_of(file: MultirotorFile, task: eqx.Module, asked: Mapping[str, Any]) -> dict[str, Any]:
    """Settings for `task`, by dotted key. `asked` are the user's, of which only the estimator is read.

    One flight is only a sample, so a measurement widens or shifts the task's ranges and never shrinks them.
    """
    declared = list(settings.declared(task))
    found = {}
    for each in declared:
        name, measured = each.field.name, file.measured
        if isinstance(each.owner, Randomisation):
            found[each.key] = max(each.value, getattr(file.uncertainty, name, 0.0))
        elif isinstance(each.owner, Noise):
            found[each.key] = max(each.value, getattr(measured, f"{name}_noise", 0.0))
        elif isinstance(each.owner, Buffeting) and any((*measured.force, *measured.torque)):
            found[each.key] = getattr(measured, name)
        elif isinstance(each.owner, Imperfections) and name == "sag":
            found[each.key] = each.value[0], max(each.value[1], min((1 + MARGIN) * measured.sag, 0.9))
        elif isinstance(each.owner, Drone) and name == "delay" and measured.delay:
            longest = min((1 + MARGIN) * measured.delay + DELAY_ERROR, 0.2)
            found[each.key] = (
                max((1 - MARGIN) * measured.delay - DELAY_ERROR, 0.0),
                max(each.value[1], longest),
            )
        elif isinstance(each.owner, Drone) and name == "estimator":
            prefix = each.key.removesuffix(name) + "imperfections."
            added = _beyond(
                str(asked.get(f"task.{each.key}", each.value)), each.owner.imperfections, measured
            )
            found |= {prefix + key: value for key, value in added.items()}
    changed = {
        each.key: found[each.key] for each in declared if found.get(each.key, each.value) != each.value
    }
    return tables.flatten({"task": changed})


def _beyond(positioning: str, imperfections: Imperfections, measured: Measured) -> dict[str, float]:
    """What must be added to this kind of estimator, for the measured errors to be usual ones."""
    estimator = ESTIMATORS.get(positioning, FLAWLESS)
    late = measured.estimate_delay - float(estimator.usual_lag + estimator.velocity_filter / 2)
    shaken = measured.vibration - float(sum(estimator.vibration)) / 2
    return {
        "added_lag": max(imperfections.added_lag, round(late, 4)),
        "added_vibration": max(imperfections.added_vibration, round(shaken, 4)),
    }
