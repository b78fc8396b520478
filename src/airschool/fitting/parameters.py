"""What a fit may change in a multirotor."""

from collections.abc import Mapping

import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.vector import Vector
from airschool.fitting.thrust_curve import ThrustCurve
from airschool.vehicles.multirotor import Multirotor

# Parameters are logarithms of factors, or else changes in units that make 1 large. These are such units.
DRAG_UNIT = 0.3  # 1/s: drag over mass and speed
CENTRE_UNIT = 0.1  # arms
BALANCE_UNIT = 0.1  # of a rotor's thrust
DELAY_UNIT = 3.0  # steps

# Each parameter comes with the largest standard error at which it counts as determined. Of two that a log
# confounds, the later is fixed.
MOTORS = {"gain": 1.0, "offset": 1.0, "lag": 0.25, "lag_falling": 0.1}
FORCES = {
    "thrust": 0.1,
    "lag": 0.25,
    "drag_level": 0.25,
    "drag_upward": 0.25,
    "thrust_exponent": 0.1,
    "lag_falling": 0.1,
    "thrust_at_rest": 0.1,
}
RESPONSE = {"lag": 0.25, "thrust_exponent": 0.1, "delay": 1.0, "lag_falling": 0.1, "thrust_at_rest": 0.1}
INERTIAS = {"inertia_x": 0.25, "inertia_y": 0.25, "delay": 1.0, "yaw_torque": 0.25, "inertia_z": 0.05}
TORQUES = {"centre_x": 0.25, "centre_y": 0.25, "spin_balance": 0.25, "drag_height": 0.25}
NAMES = (*(MOTORS | FORCES | INERTIAS | TORQUES),)

type Parameters = Mapping[str, Scalar]


def adjusted_curve(start: ThrustCurve, parameters: Parameters) -> ThrustCurve:
    return start._replace(
        thrust=start.thrust * jnp.exp(parameters["thrust"]),
        exponent=start.exponent + parameters["thrust_exponent"],
        at_rest=start.at_rest + parameters["thrust_at_rest"],
    )


def adjusted(start: Multirotor, curve: ThrustCurve, parameters: Parameters) -> Multirotor:
    """`curve` is the starting one. `parameters` has all of `NAMES`."""

    def factor(name: str) -> Scalar:
        return jnp.exp(parameters[name])

    roll, pitch = start.inertia.x * factor("inertia_x"), start.inertia.y * factor("inertia_y")
    yaw = start.inertia.z * (roll + pitch) / (start.inertia.x + start.inertia.y) * factor("inertia_z")
    drag = Vector(parameters["drag_level"], parameters["drag_level"], parameters["drag_upward"])
    drag_height = 0.0 if start.drag_height is None else start.drag_height
    imbalance = start.yaw_per_thrust.map(jnp.sign) * (BALANCE_UNIT * parameters["spin_balance"])
    return start.replace(
        thrust_curve=adjusted_curve(curve, parameters).coefficients(),
        thrust_scale=start.thrust_scale * (1 + imbalance),
        lag_rising=start.lag_rising * factor("lag"),
        lag_falling=start.lag_falling * factor("lag") * factor("lag_falling"),
        inertia=Vector(roll, pitch, yaw),
        rotor_x=start.rotor_x - CENTRE_UNIT * start.arm * parameters["centre_x"],
        rotor_y=start.rotor_y - CENTRE_UNIT * start.arm * parameters["centre_y"],
        yaw_per_thrust=start.yaw_per_thrust * factor("yaw_torque"),
        linear_drag=start.linear_drag + drag * (DRAG_UNIT * start.mass),
        drag_height=drag_height + start.arm * parameters["drag_height"],
    )
