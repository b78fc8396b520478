"""The file for a model that has a body and no rotors: what was read, and examples of what to add."""

import dataclasses

import numpy as np
from jaxtyping import Float

from airschool.importers.draft import USUAL_LAG, Draft, ring, usual_rotors
from airschool.importers.geometry import Transform, transform
from airschool.vehicles import tidy
from airschool.vehicles.body import GRAVITY
from airschool.vehicles.file import MAX_ROTORS, MultirotorFile

THRUST_TO_WEIGHT = 2.0  # of the example


@np.errstate(all="ignore")  # The file's own bounds refuse what overflows.
def unfinished(draft: Draft, source: str) -> tuple[str, MultirotorFile, list[str]]:
    """The file's text, the vehicle as it would be with the examples, and the notes."""
    mass, centre, inertia = draft.body(source)
    frames = _marked(draft, centre)
    places = "Their positions are those of the model's parts that are named like rotors."
    if not frames:
        arm = (abs(inertia[2, 2]) / mass / 0.36) ** 0.5  # as `vehicle new` relates the two
        frames = [transform(centre) @ frame for frame in ring(4, arm)]
        places = "Their positions are guessed from the inertia."
    thrust = THRUST_TO_WEIGHT * mass * GRAVITY / len(frames)
    rotors = [rotor._replace(lag=(USUAL_LAG, USUAL_LAG)) for rotor in usual_rotors(frames, thrust)]
    example = dataclasses.replace(draft, rotors=rotors, notes=list(draft.notes))
    file = example.unchecked(source)
    notes = [
        f"Read: {draft.weighed()}, but no rotors, so this is a draft that cannot fly yet.",
        *example.notes,
        "To add: a [motor] table with one rotor's thrust, yaw torque and lag, and a [[rotor]] table with "
        "the position and spin of each rotor. The file has examples as comments: correct their numbers, "
        f"which are guesses, and remove the # before each line. {places}",
    ]
    return tidy.toml(file, notes, examples=("motor", "rotor")), file, notes


def _marked(draft: Draft, centre: Float[np.ndarray, "3"]) -> list[Transform]:
    """The places of parts that are named like rotors, clockwise from the front, if they could be rotors."""
    for word in ("rotor", "prop", "thrust", "motor"):
        named = [frame for name, frame in draft.landmarks.items() if word in name.lower()]
        places = {tuple(frame[:2, 3].round(6)): frame[:3, 3] for frame in named}
        if len(places) % 2 == 0 and 4 <= len(places) <= MAX_ROTORS:
            bearings = {
                key: np.arctan2(centre[1] - key[1], key[0] - centre[0]) % (2 * np.pi) for key in places
            }
            return [transform(places[key]) for key in sorted(places, key=bearings.__getitem__)]
    return []
