"""The parameters of l2f, as JSON."""

import json
from pathlib import Path

import numpy as np
from numpy.polynomial import Polynomial

from airschool.core.errors import InputError
from airschool.core.files import read_text
from airschool.importers.documents import MAX_BYTES
from airschool.importers.draft import Draft, DraftRotor, MassPart
from airschool.importers.geometry import transform, z_along

ROUNDING = 1e-6  # l2f writes six decimals


def read(path: Path) -> Draft:
    table = json.loads(read_text(path, MAX_BYTES))
    if not isinstance(table, dict) or "dynamics" not in table:
        raise InputError(f"{path} has no `dynamics`, so it is not l2f's parameters.")
    dynamics, draft = table["dynamics"], Draft(path.stem)
    stated = np.array(dynamics["J"], float).reshape(3, 3)
    used = np.linalg.inv(dynamics["J_inv"]) if "J_inv" in dynamics else stated
    if not np.allclose(stated, used, rtol=0.01, atol=ROUNDING):
        draft.notes.append(
            f"Looks impossible: J has {stated.diagonal()} where J_inv implies {used.diagonal().round(6)}. "
            "l2f accelerates by J_inv, so that is taken."
        )
    draft.parts.append(MassPart(float(dynamics["mass"]), np.eye(4), used))
    limits = dynamics.get("action_limit", {"min": 0, "max": 1})
    # Its speeds run between the action's limits, and ours from 0 to 1.
    speed = Polynomial([limits["min"], limits["max"] - limits["min"]])
    rotors = zip(
        dynamics["rotor_positions"],
        dynamics["rotor_thrust_directions"],
        dynamics["rotor_torque_directions"],
        dynamics["rotor_thrust_coefficients"],
        dynamics["rotor_torque_constants"],
        dynamics["rotor_time_constants_rising"],
        dynamics["rotor_time_constants_falling"],
        strict=True,
    )
    for position, thrust_direction, torque_direction, curve, torque, rising, falling in rotors:
        coefficients = Polynomial(curve)(speed).coef  # without any zeros at its end
        constant, linear, square = np.pad(coefficients, (0, 3))[:3].tolist()
        rotor = DraftRotor(
            frame=transform(position, z_along(thrust_direction)),
            anticlockwise=torque_direction[2] < 0,
            thrust=(constant, linear, square),
            torque_per_thrust=torque,
            lag=(rising, falling),
        )
        draft.rotors.append(rotor)
    return draft
