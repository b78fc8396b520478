"""What a fit may change in a multirotor, and the vehicle file that results."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import Scalar
from airschool.core.vector import Vector
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.multirotor import Multirotor

DRAG = 0.3  # 1/s: drag over mass and speed, for a parameter of 1

# Parameters are logarithms of factors, or else changes in units that make 1 large. Each comes with the
# largest standard error at which it counts as determined. Of two that a log confounds, the later is fixed.
MOTORS = {"gain": 1.0, "offset": 1.0, "lag": 0.25, "lag_falling": 0.1}
FORCES = {
    "thrust": 0.1,
    "lag": 0.25,
    "drag_level": 0.25,
    "drag_upward": 0.25,
    "thrust_slope": 0.1,
    "lag_falling": 0.1,
    "thrust_bend": 0.1,
}
RESPONSE = {"lag": 0.25, "thrust_slope": 0.1, "delay": 1.0, "lag_falling": 0.1, "thrust_bend": 0.1}
INERTIAS = {"inertia_x": 0.25, "inertia_y": 0.25, "delay": 1.0, "yaw_torque": 0.25, "inertia_z": 0.05}
TORQUES = dict.fromkeys(("centre_x", "centre_y", "spin_balance", "drag_height"), 0.25)
NAMES = MOTORS | FORCES | INERTIAS | TORQUES
Parameters = Mapping[str, Scalar]


class Fit(NamedTuple):
    file: MultirotorFile
    values: list[tuple[str, float, float | None, str]]  # name, value, standard error or None, unit


def adjusted(start: Multirotor, hover: Scalar, changes: Parameters) -> Multirotor:
    """`hover` is a usual rotor speed, about which the thrust curve is changed."""
    change = dict.fromkeys(NAMES, 0.0) | dict(changes)
    factor = {name: jnp.exp(value) for name, value in change.items()}
    share, arm = start.mass * start.gravity / start.rotors, start.arm
    bend = (
        Vector(1.0, -2 / hover, 1 / hover**2) * change["thrust_bend"]
        + Vector(-1.0, 1 / hover, 0.0) * change["thrust_slope"]
    )
    roll, pitch = start.inertia.x * factor["inertia_x"], start.inertia.y * factor["inertia_y"]
    yaw = start.inertia.z * (roll + pitch) / (start.inertia.x + start.inertia.y) * factor["inertia_z"]
    drag = Vector(change["drag_level"], change["drag_level"], change["drag_upward"]) * (DRAG * start.mass)
    return start.replace(
        thrust_curve=start.thrust_curve * factor["thrust"] + bend * share,
        thrust_scale=start.thrust_scale
        * (1 + start.yaw_per_thrust.map(jnp.sign) * (0.1 * change["spin_balance"])),
        lag_rising=start.lag_rising * factor["lag"],
        lag_falling=start.lag_falling * factor["lag"] * factor["lag_falling"],
        inertia=Vector(roll, pitch, yaw),
        rotor_x=start.rotor_x - 0.1 * arm * change["centre_x"],
        rotor_y=start.rotor_y - 0.1 * arm * change["centre_y"],
        yaw_per_thrust=start.yaw_per_thrust * factor["yaw_torque"],
        linear_drag=start.linear_drag + drag,
        drag_height=(0.0 if start.drag_height is None else start.drag_height) + arm * change["drag_height"],
    )


def described(
    file: MultirotorFile,
    vehicle: Multirotor,
    hover: float,
    top_speed: float | None,
    errors: Mapping[str, Any],
) -> Fit:
    start, arm = file.build(), file.build().arm
    shift = np.array([start.rotor_x.x - vehicle.rotor_x.x, start.rotor_y.x - vehicle.rotor_y.x, 0])
    centre = np.add(file.centre_of_mass, shift).tolist()
    drag, (c0, c1, c2) = [max(float(part), 0.0) for part in vehicle.linear_drag], vehicle.thrust_curve
    thrust, torque, share = (
        c0 + hover * (c1 + hover * c2),
        abs(vehicle.yaw_per_thrust.x),
        start.mass * start.gravity / start.rotors,
    )
    # For each parameter: its name, its value, the change of that for a parameter of 1, and its unit.
    shown = {
        "thrust": (f"thrust at a speed of {hover:.2f}", thrust, thrust, "N"),
        "thrust_slope": ("slope of the thrust there", c1 + 2 * hover * c2, share / hover, "N"),
        "thrust_bend": ("square term of the thrust", c2, share / hover**2, "N"),
        "lag": ("lag, rising", vehicle.lag_rising, vehicle.lag_rising, "s"),
        "lag_falling": ("lag, falling", vehicle.lag_falling, vehicle.lag_falling, "s"),
        **{
            f"inertia_{axis}": (f"inertia about {axis}", part, part, "kg m²")
            for axis, part in zip("xyz", vehicle.inertia, strict=True)
        },
        "yaw_torque": ("yaw torque for thrust", torque, torque, "m"),
        "spin_balance": ("first rotor's strength", vehicle.thrust_scale.x, 0.1, ""),
        "drag_level": ("drag, level", drag[0], DRAG * start.mass, "N s/m"),
        "drag_upward": ("drag, upward", drag[2], DRAG * start.mass, "N s/m"),
        "drag_height": ("height of the drag", vehicle.drag_height, arm, "m"),
        "centre_x": ("centre of mass, x", centre[0], 0.1 * arm, "m"),
        "centre_y": ("centre of mass, y", centre[1], 0.1 * arm, "m"),
    }

    def spread(*names: str, scale: float = 1.0) -> float:
        return min(0.5, 2 * scale * max(errors[name] or 0.0 for name in names))

    table = file.model_dump()
    table |= {"inertia": [*vehicle.inertia], "centre_of_mass": centre}
    table["motor"] |= {
        "thrust": [c0, c1, c2],
        "torque_per_thrust": torque,
        "lag": [vehicle.lag_rising, vehicle.lag_falling],
        "top_speed": top_speed or file.motor.top_speed,
    }
    table["drag"] |= {"linear": drag, "height": vehicle.drag_height}
    table["rotor"] = [
        rotor | {"strength": part} for rotor, part in zip(table["rotor"], vehicle.thrust_scale, strict=True)
    ]
    table["uncertainty"] = {
        "inertia": spread("inertia_x", "inertia_y", "inertia_z"),
        "centre_of_mass": spread("centre_x", "centre_y", scale=0.1),
        "lag": spread("lag", "lag_falling"),
        "thrust": spread("thrust"),
        "drag": spread("drag_level", scale=DRAG * file.mass / (drag[0] + 1e-9)),
    }
    rounded = jax.tree.map(lambda leaf: float(f"{leaf:.5g}") if isinstance(leaf, float) else leaf, table)
    fitted = MultirotorFile.parse(rounded, "the fitted vehicle")
    return Fit(
        fitted,
        [
            (name, value, errors[key] and errors[key] * size, unit)
            for key, (name, value, size, unit) in shown.items()
        ],
    )
