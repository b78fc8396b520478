"""The parameters of l2f, as JSON."""

import json
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from airschool.core.errors import InputError
from airschool.core.files import read_text
from airschool.importers.documents import MAX_BYTES
from airschool.importers.draft import Draft, Part, Rotor, at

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
    draft.parts.append(Part(float(dynamics["mass"]), np.eye(4), used))
    limits = dynamics.get("action_limit", {"min": 0, "max": 1})
    # Its speeds run between the action's limits, and ours from 0 to 1.
    speed = np.polynomial.Polynomial([limits["min"], limits["max"] - limits["min"]])
    names = "positions", "thrust_directions", "torque_directions", "thrust_coefficients", "torque_constants"
    columns = [
        dynamics[f"rotor_{name}"] for name in (*names, "time_constants_rising", "time_constants_falling")
    ]
    for position, push, twist, curve, torque, rising, falling in zip(*columns, strict=True):
        c0, c1, c2 = np.pad(np.polynomial.Polynomial(curve)(speed).coef, (0, 3))[:3].tolist()
        frame = at(position, Rotation.align_vectors([push], [[0, 0, 1]])[0].as_matrix())
        draft.rotors.append(Rotor(frame, twist[2] < 0, (c0, c1, c2), torque, (rising, falling)))
    return draft
