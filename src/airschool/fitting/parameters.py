"""What a fit may change in a multirotor."""

from collections.abc import Mapping

import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.vector import ZERO, Vector
from airschool.fitting.least_squares import Unknown
from airschool.fitting.thrust_curve import ThrustCurve
from airschool.vehicles.multirotor import Multirotor

# Parameters are logarithms of factors, or else changes in units that make 1 large. These are such units.
DRAG_UNIT = 0.3  # 1/s: drag over mass and speed
CENTRE_UNIT = 0.1  # arms
BALANCE_UNIT = 0.1  # of a rotor's thrust
DELAY_UNIT = 0.03  # s
SAG_UNIT = 0.2  # of the thrust
WIND_UNIT = 3.0  # m/s
BIAS_UNIT = 0.5  # m/s²
INFLOW_UNIT = 0.3  # 1/s: the thrust lost by all rotors at full speed, over mass and speed
SPIN_UP_UNIT = 0.02  # s, times weight and arm, for all the rotors

# Each stage's unknowns. Of two that a log confounds, the later is fixed.
_DELAY = Unknown(0.3, least=-1.5, most=5.0)
_ASYMMETRY = Unknown(0.05, least=-0.5, most=0.5)  # It lengthens the falling lag, and shortens the rising.
_SAG = Unknown(0.15, least=0.0, most=3.0)
_TERM = Unknown(0.5, least=0.0, optional=True)
_SHARE = Unknown(0.5, least=0.0, most=1.0, optional=True)
MOTORS = {
    "gain": Unknown(1.0),
    "lag": Unknown(0.25),
    "thrust_exponent": Unknown(0.1),
    "motor_delay": _DELAY,
    "sag": _SAG,
    "lag_falling": _ASYMMETRY,
    "thrust_at_rest": Unknown(0.1),
}
FORCES = {
    "thrust": Unknown(0.1),
    "lag": Unknown(0.25),
    "drag_level": Unknown(0.25),
    "drag_upward": Unknown(0.25),
    "thrust_exponent": Unknown(0.1),
    "estimate_delay": _DELAY,
    "sag": _SAG,
    "force_delay": _DELAY,
    "bias_x": Unknown(0.25),
    "bias_y": Unknown(0.25),
    "wind_x": Unknown(0.15),
    "wind_y": Unknown(0.15),
    "lag_falling": _ASYMMETRY,
    "thrust_at_rest": Unknown(0.1),
    "share_level": _SHARE,
    "share_upward": _SHARE,
    "inflow": _TERM,
}
RESPONSE = {name: FORCES[name] for name in ("lag", "thrust_exponent", "force_delay")}
ESTIMATE = {"estimate_delay": _DELAY}
INERTIAS = {
    "inertia_x": Unknown(0.25),
    "inertia_y": Unknown(0.25),
    "delay": _DELAY,
    "lag": Unknown(0.25),
    "yaw_torque": Unknown(0.25),
    "inertia_z": Unknown(0.05),
    "spin_up": _TERM,
}
TORQUES = {
    **dict.fromkeys(("centre_x", "centre_y", "spin_balance"), Unknown(0.25)),
    "drag_height": Unknown(0.25, least=-0.25),  # Far below, it would only cancel a flapping moment.
    "flapping": _TERM,
}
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
    shares = Vector(parameters["share_level"], parameters["share_level"], parameters["share_upward"])
    inflow = parameters["inflow"] * INFLOW_UNIT * start.mass / start.rotors
    flapping = parameters["flapping"] * DRAG_UNIT * start.mass * start.arm
    spin_up = parameters["spin_up"] * SPIN_UP_UNIT * start.mass * start.gravity * start.arm / start.rotors
    return start.replace(
        thrust_curve=adjusted_curve(curve, parameters).coefficients(),
        thrust_scale=start.thrust_scale * (1 + imbalance),
        lag_rising=start.lag_rising * factor("lag") / factor("lag_falling"),
        lag_falling=start.lag_falling * factor("lag") * factor("lag_falling"),
        inertia=Vector(roll, pitch, yaw),
        rotor_x=start.rotor_x - CENTRE_UNIT * start.arm * parameters["centre_x"],
        rotor_y=start.rotor_y - CENTRE_UNIT * start.arm * parameters["centre_y"],
        yaw_per_thrust=start.yaw_per_thrust * factor("yaw_torque"),
        linear_drag=start.linear_drag + drag * (DRAG_UNIT * start.mass),
        drag_height=drag_height + start.arm * parameters["drag_height"],
        rotor_share=shares + (ZERO if start.rotor_share is None else start.rotor_share),
        inflow=Vector(inflow, 0.0) + (0.0 if start.inflow is None else start.inflow),
        flapping=flapping + (0.0 if start.flapping is None else start.flapping),
        spin_up=spin_up + (0.0 if start.spin_up is None else start.spin_up),
    )
