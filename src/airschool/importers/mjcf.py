"""MuJoCo's MJCF, which MuJoCo reads in a process of its own."""

from pathlib import Path
from typing import Any

import numpy as np

from airschool.importers import isolated
from airschool.importers.draft import Draft, DraftRotor, MassPart


def read(path: Path) -> Draft:
    return drafted(isolated.answer_of("airschool.importers.mjcf_model", path, "MuJoCo"))


def drafted(answer: dict[str, Any]) -> Draft:
    """From JSON's lists back to arrays and records."""
    draft = Draft(**answer)
    draft.parts = [MassPart(mass, np.array(frame), np.array(inertia)) for mass, frame, inertia in draft.parts]
    draft.rotors = [
        DraftRotor(np.array(frame), anticlockwise, tuple(thrust), torque, tuple(lag) if lag else None)
        for frame, anticlockwise, thrust, torque, lag, _ in answer["rotors"]
    ]
    draft.landmarks = {name: np.array(frame) for name, frame in draft.landmarks.items()}
    return draft
