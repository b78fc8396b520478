"""What an importer has read so far, and how that becomes a vehicle file.

The vehicle's own modules load JAX, so they are imported on use: a model that is refused need not wait.
"""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.importers.geometry import Matrix, Transform, transform

if TYPE_CHECKING:
    from airschool.vehicles.file import MultirotorFile

USUAL_LAG = 0.04  # s
_CORNERS = [(1, -1), (-1, -1), (-1, 1), (1, 1)]  # the signs of x and y, in Crazyflie order


class MassPart(NamedTuple):
    mass: float
    frame: Transform  # at its centre of mass
    inertia: Matrix  # in its own axes


class DraftRotor(NamedTuple):
    frame: Transform  # it thrusts along this frame's z
    anticlockwise: bool
    thrust: tuple[float, float, float]
    torque_per_thrust: float
    lag: tuple[float, float] | None = None
    top_speed: float | None = None  # rad/s

    def same_motor(self, other: "DraftRotor") -> bool:
        """Apart from the size of its thrust, which each rotor may scale."""
        curves = np.multiply(self.thrust, sum(other.thrust)), np.multiply(other.thrust, sum(self.thrust))
        return bool(
            np.allclose(*curves)
            and np.isclose(self.torque_per_thrust, other.torque_per_thrust)
            and self.lag == other.lag
            and self.top_speed == other.top_speed
        )


@dataclasses.dataclass
class Draft:
    name: str
    parts: list[MassPart] = dataclasses.field(default_factory=list)
    rotors: list[DraftRotor] = dataclasses.field(default_factory=list)
    drag: dict[str, list[float]] = dataclasses.field(default_factory=dict)  # as the file's [drag]
    gravity: float | None = None  # m/s², if it is not the Earth's
    notes: list[str] = dataclasses.field(default_factory=list)
    # The places of the model's named parts, among which a model with no rotors may still mark theirs.
    landmarks: dict[str, Transform] = dataclasses.field(default_factory=dict)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def finished(self, source: str) -> "MultirotorFile":
        """Raises `InputError` for a vehicle that cannot fly, and notes what merely looks wrong."""
        from airschool.importers.doubts import doubts

        if not self.rotors:
            raise InputError(
                f"{source} describes no rotors. `airschool vehicle import` writes a draft of it."
            )
        self.notes.insert(0, f"Read: {len(self.rotors)} rotors, and {self.weighed()}.")
        file = self.unchecked(source)
        try:
            self.notes += doubts(file)
        except InputError as error:
            rotors = (f"({each.position[0]:.3g}, {each.position[1]:.3g}) {each.spin}" for each in file.rotor)
            raise InputError(
                f"{error} In {source}, the rotors' x, y and spins are {', '.join(rotors)}. In MJCF, a spin "
                "is the sign of the last number in `gear`."
            ) from None
        return file

    def weighed(self) -> str:
        masses = [part.mass for part in self.parts if part.mass > 0]
        return f"{sum(masses):.5g} kg in {len(masses)} part(s)"

    @np.errstate(all="ignore")  # The file's own bounds refuse what overflows.
    def unchecked(self, source: str) -> "MultirotorFile":
        """A file of the right form, which may not fly."""
        from airschool.vehicles.file import MultirotorFile

        mass, centre, inertia = self.body(source)
        if abs(inertia - np.diag(inertia.diagonal())).max() > 0.02 * inertia.diagonal().min():
            self.notes.append("Assumed: no products of inertia. The file's are over 2% of the moments.")
        self._order_rotors()
        table = {
            "name": self.name,
            "mass": mass,
            "inertia": inertia.diagonal().tolist(),
            "centre_of_mass": centre.round(9).tolist(),
            "drag": self.drag,
        }
        if self.gravity is not None:
            table["gravity"] = self.gravity
        return MultirotorFile.parse(table | self._motors(source), source)

    def body(self, source: str) -> tuple[float, Float[np.ndarray, "3"], Matrix]:
        """The mass, the centre of mass, and the inertia about that."""
        mass = sum(part.mass for part in self.parts)
        if not mass > 0 or any(part.mass < 0 for part in self.parts):
            raise InputError(f"{source} gives the vehicle no mass, or a part of it a negative one.")
        inertia = np.zeros((3, 3))
        with np.errstate(all="ignore"):  # What overflows is refused below.
            centre = np.sum([part.mass * part.frame[:3, 3] for part in self.parts], axis=0) / mass
            for part in self.parts:
                rotation, offset = part.frame[:3, :3], part.frame[:3, 3] - centre
                parallel_axis = part.mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))
                inertia += rotation @ part.inertia @ rotation.T + parallel_axis
        if not np.isfinite(inertia).all():
            raise InputError(f"{source} has masses or distances that are too large to add up.")
        return float(mass), centre, inertia

    def _order_rotors(self) -> None:
        corners = [tuple(np.sign(rotor.frame[:2, 3].round(6))) for rotor in self.rotors]
        if sorted(corners) == sorted(_CORNERS) and corners != _CORNERS:
            places = [corners.index(corner) for corner in _CORNERS]
            self.rotors = [self.rotors[place] for place in places]
            self.notes.append(
                "Reordered: front right, rear right, rear left and front left are the file's motors "
                f"{', '.join(str(place + 1) for place in places)}, counted from 1."
            )

    def _motors(self, source: str) -> dict[str, Any]:
        first = self.rotors[0]
        if any(rotor.frame[2, 2] < np.cos(np.radians(10)) for rotor in self.rotors):
            raise InputError(
                f"In {source}, a rotor is tilted over 10° from straight up, which airschool does not model."
            )
        if any(rotor.frame[2, 2] < 0.99999 for rotor in self.rotors):
            self.notes.append("Assumed: every rotor thrusts straight up. The file tilts some a little.")
        if not all(rotor.same_motor(first) for rotor in self.rotors):
            self.notes.append(
                "Assumed: every motor has the first one's lag, top speed, yaw torque and shape of thrust "
                "curve. The file's differ."
            )
        if not first.lag:
            self.notes.append(
                f"Assumed: a motor lag of {USUAL_LAG} s, as none was given. Measure it with `vehicle fit`."
            )
        if not all(sum(rotor.thrust) > 0 for rotor in self.rotors):
            raise InputError(f"In {source}, a rotor gives no thrust.")
        motor = {
            "thrust": first.thrust,
            "torque_per_thrust": first.torque_per_thrust,
            "lag": first.lag or (USUAL_LAG, USUAL_LAG),
            "top_speed": first.top_speed,
        }
        rotors = [
            {
                "position": rotor.frame[:3, 3].round(9).tolist(),
                "spin": "ccw" if rotor.anticlockwise else "cw",
                "strength": sum(rotor.thrust) / sum(first.thrust),
            }
            for rotor in self.rotors
        ]
        return {"motor": motor, "rotor": rotors}


def sketched(name: str, mass: float, size: float, thrust: float, rotors: int = 4) -> Draft:
    """An X-shaped multirotor from its mass, the distance between opposite rotors, and one rotor's full
    thrust.
    """
    if not all(0 < value < 1e6 for value in (mass, size, thrust)):
        raise InputError(
            "The mass (kg), size (m) and thrust (N for one rotor) must each be a number above zero."
        )
    if rotors not in (4, 6, 8):
        raise InputError(
            f"The number of rotors must be 4, 6 or 8, not {rotors}. For another layout, start from one of "
            "those and edit the file's [[rotor]] tables."
        )
    from airschool.vehicles.body import GRAVITY

    arm = size / 2
    body = MassPart(mass, np.eye(4), mass * arm**2 * np.diag([0.2, 0.2, 0.36]))
    draft = Draft(name, [body], usual_rotors(ring(rotors, arm), thrust))
    draft.drag["linear"] = [0.025 * mass * GRAVITY] * 3
    kind = {4: "quadrotor", 6: "hexacopter", 8: "octocopter"}[rotors]
    draft.notes.append(f"Assumed: the inertia, yaw torque and drag of a usual {kind} of this mass and size.")
    return draft


def ring(rotors: int, arm: float) -> list[Transform]:
    """Evenly spaced places, clockwise from the front right as seen from above."""
    angles = -2 * np.pi * (np.arange(rotors) + 0.5) / rotors
    return [transform([arm * np.cos(angle), arm * np.sin(angle), 0]) for angle in angles]


def usual_rotors(frames: Sequence[Transform], thrust: float) -> list[DraftRotor]:
    """Neighbours turn opposite ways. Yaw torque goes with the size of the propellers that fit."""
    spacing = np.linalg.norm(frames[0][:3, 3] - frames[1][:3, 3])
    torque_per_thrust = float(0.1 * spacing / 2**0.5)
    return [
        DraftRotor(frame, number % 2 == 0, (0.0, 0.0, thrust), torque_per_thrust)
        for number, frame in enumerate(frames)
    ]
