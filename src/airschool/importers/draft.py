"""What an importer has read so far, and how that becomes a vehicle file."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from airschool.core.errors import InputError
from airschool.vehicles.body import GRAVITY
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.handling import Handling

USUAL_LAG = 0.04  # s
_CORNERS = [(1, -1), (-1, -1), (-1, 1), (1, 1)]  # the signs of x and y, in Crazyflie order

type Transform = Float[np.ndarray, "4 4"]  # homogeneous, from a part's own axes to the vehicle's
type Matrix = Float[np.ndarray, "3 3"]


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
        """Apart from its thrust, which each rotor may scale."""
        return (
            self.torque_per_thrust == other.torque_per_thrust
            and self.lag == other.lag
            and self.top_speed == other.top_speed
        )


@dataclasses.dataclass
class Draft:
    name: str
    parts: list[MassPart] = dataclasses.field(default_factory=list)
    rotors: list[DraftRotor] = dataclasses.field(default_factory=list)
    drag: list[float] = dataclasses.field(default_factory=lambda: [0.0, 0.0, 0.0])
    notes: list[str] = dataclasses.field(default_factory=list)

    def finished(self, source: str) -> MultirotorFile:
        """Raises `InputError` for a vehicle that cannot fly, and notes what merely looks wrong."""
        if not self.rotors:
            raise InputError(
                f"{source} describes no rotors. To add your own, start from `airschool vehicle new`."
            )
        mass, centre, inertia = self._body(source)
        parts = sum(part.mass > 0 for part in self.parts)
        self.notes.insert(0, f"Read: {len(self.rotors)} rotors, and {mass:.5g} kg in {parts} part(s).")
        self._order_rotors()
        table = {
            "name": self.name,
            "mass": mass,
            "inertia": inertia,
            "centre_of_mass": centre,
            "drag": {"linear": self.drag},
        }
        file = MultirotorFile.parse(table | self._motors(source), source)
        self._doubt(file)
        return file

    def _body(self, source: str) -> tuple[float, list[float], list[float]]:
        mass = sum(part.mass for part in self.parts)
        if not mass > 0 or any(part.mass < 0 for part in self.parts):
            raise InputError(f"{source} gives the vehicle no mass, or a part of it a negative one.")
        centre = np.sum([part.mass * part.frame[:3, 3] for part in self.parts], axis=0) / mass
        inertia = np.zeros((3, 3))
        for part in self.parts:
            rotation, offset = part.frame[:3, :3], part.frame[:3, 3] - centre
            parallel_axis = part.mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))
            inertia += rotation @ part.inertia @ rotation.T + parallel_axis
        if abs(inertia - np.diag(inertia.diagonal())).max() > 0.02 * inertia.diagonal().min():
            self.notes.append("Assumed: no products of inertia. The file's are over 2% of the moments.")
        return float(mass), [round(float(part), 9) for part in centre], inertia.diagonal().tolist()

    def _order_rotors(self) -> None:
        corners = [tuple(np.sign(rotor.frame[:2, 3].round(6))) for rotor in self.rotors]
        if sorted(corners) == sorted(_CORNERS) and corners != _CORNERS:
            places = [corners.index(corner) for corner in _CORNERS]
            self.rotors = [self.rotors[place] for place in places]
            self.notes.append(
                "Reordered: front right, rear right, rear left and front left are the file's motors "
                f"{places}, counted from 0."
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
                "Assumed: every motor has the first one's lag, top speed and yaw torque. The file's differ."
            )
        if not first.lag:
            self.notes.append(
                f"Assumed: a motor lag of {USUAL_LAG} s, as the file has none. Measure it with `vehicle fit`."
            )
        if not sum(first.thrust) > 0:
            raise InputError(f"In {source}, the first rotor gives no thrust.")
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

    def _doubt(self, file: MultirotorFile) -> None:
        vehicle = file.build()
        thrust_to_weight = Handling.of(vehicle).thrust_to_weight
        least, middle, most = sorted(file.inertia)
        torque = file.motor.torque_per_thrust
        doubts = []
        if most > 1.01 * (least + middle):
            doubts.append("one moment of inertia is more than the other two together, as no body's can be")
        if most > 1.5 * file.mass * vehicle.arm**2:
            doubts.append("the inertia is more than all of the mass would give at the rotors")
        if torque > 0.35 * vehicle.arm:
            doubts.append(f"a yaw torque of {torque:.3g} m times thrust is far above a propeller's")
        if thrust_to_weight > 15:
            doubts.append(f"the thrust is {thrust_to_weight:.3g} times the weight")
        self.notes += [f"Looks impossible: {doubt}." for doubt in doubts]


def transform(position: ArrayLike, rotation: Matrix | None = None) -> Transform:
    frame = np.eye(4)
    frame[:3, 3] = position
    if rotation is not None:
        frame[:3, :3] = rotation
    return frame


def sketched(name: str, mass: float, size: float, thrust: float) -> Draft:
    """An X-shaped quadrotor from its mass, the distance between opposite rotors, and one rotor's full
    thrust.
    """
    if not all(0 < value < 1e6 for value in (mass, size, thrust)):
        raise InputError(
            "The mass (kg), size (m) and thrust (N for one rotor) must each be a number above zero."
        )
    arm = size / 2
    body = MassPart(mass, np.eye(4), mass * arm**2 * np.diag([0.2, 0.2, 0.36]))
    draft = Draft(name, [body], drag=[0.025 * mass * GRAVITY] * 3)
    for number, (x, y) in enumerate(_CORNERS):
        rotor = DraftRotor(
            frame=transform(np.array([x, y, 0]) * arm / 2**0.5),
            anticlockwise=number % 2 == 0,
            thrust=(0.0, 0.0, thrust),
            torque_per_thrust=0.1 * arm,
        )
        draft.rotors.append(rotor)
    draft.notes.append(
        "Assumed: the inertia, yaw torque and drag of a usual quadrotor of this mass and size."
    )
    return draft
