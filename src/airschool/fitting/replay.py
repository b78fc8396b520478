"""Flying our physics open loop along a log."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from airschool.core.arrays import AnyArray, Scalar
from airschool.core.rotation import Quaternion
from airschool.core.vector import ZERO, Vector
from airschool.logs.cleaning import STEP
from airschool.vehicles.body import Body
from airschool.vehicles.handling import speeds_for
from airschool.vehicles.multirotor import Multirotor, Spinning

type Signals = Mapping[str, Float[AnyArray, "rows _"]]
type Starts = Int[AnyArray, " windows"]  # the row at which each window begins
type Speeds = Float[AnyArray, "rows rotors"]  # fractions of the top speed
type Rotors = Float[AnyArray, "rows 2 rotors"]  # the fields of `Spinning`, for the step after each row
type Charge = Float[AnyArray, " rows"]  # the share of the thrust that the battery still gives


def rotor_speeds(vehicle: Multirotor, commands: Speeds) -> tuple[Speeds, Speeds]:
    """In the middle of each row's step, and at its start, from the commands alone."""

    def spin(speeds: Vector, command: Float[AnyArray, " rotors"]) -> tuple[Vector, tuple[Array, Array]]:
        halfway, after = vehicle.spin(speeds, Vector(*command), STEP)
        return after, (halfway.array(), speeds.array())

    return jax.lax.scan(spin, Vector(*commands[0]), commands)[1]


def as_commands(
    vehicle: Multirotor, speeds: Float[np.ndarray, "rows rotors"]
) -> Float[np.ndarray, "rows rotors"]:
    """The commands that would hold these shares of the top speed. Thrust goes with their square."""
    thrusts = np.maximum(speeds**2 * vehicle.thrust_curve.sum(), vehicle.thrust_curve.x)
    return np.asarray(speeds_for(vehicle.replace(thrust_scale=Vector(1.0)), Vector(thrusts)).x, np.float32)


def spinning(vehicle: Multirotor, signals: Signals, at_rows: bool = False) -> Rotors:
    """Halfway to the next row, or else `at_rows`. Measured speeds are used where the log has them."""
    if "rotor_speeds" in signals:
        before = signals["rotor_speeds"]
        halfway: Speeds = (before + _next(before)) / 2
    else:
        halfway, before = rotor_speeds(vehicle, signals["commands"])
    return jnp.stack([before if at_rows else halfway, (_next(before) - before) / STEP], axis=1)


def _next(values: Speeds) -> Float[Array, "rows rotors"]:
    return jnp.concatenate([values[1:], values[-1:]])


def later(values: Float[AnyArray, "rows ..."], delay: Scalar) -> Float[Array, "rows ..."]:
    """As they would be after this delay in seconds.

    Straight lines between the rows would also smooth them, which a fit would mistake for lag. So this is
    Catmull and Rom's cubic.
    """
    steps, rows = delay / STEP, jnp.arange(len(values))
    whole = jnp.floor(steps).astype(int)
    part = steps - whole
    weights = [-part * (1 - part) ** 2, 2 + part**2 * (3 * part - 5), part * (1 + part * (4 - 3 * part))]
    weights.append(part**2 * (part - 1))
    nearby = (
        jnp.take(values, (rows - whole - back).clip(0, len(rows) - 1), axis=0) for back in (-1, 0, 1, 2)
    )
    return jnp.asarray(sum(weight / 2 * each for weight, each in zip(weights, nearby, strict=True)))


def logged(signals: Signals, rows: Int[AnyArray, "..."]) -> Body:
    """With the IMU alone, the vehicle is taken to be level and at rest in the air."""
    rate = Vector(*jnp.unstack(signals["body_rate"][rows], axis=-1))
    if "velocity" not in signals:
        return jax.tree.map(lambda part: jnp.broadcast_to(part, rate.x.shape), Body(body_rate=rate))
    position, attitude, velocity = (
        jnp.unstack(signals[name][rows], axis=-1) for name in ("position", "quaternion", "velocity")
    )
    return Body(Vector(*position), Quaternion(*attitude), Vector(*velocity), rate)


def _each[Result](
    function: Callable[[Multirotor, Body, Spinning], Result],
    vehicle: Multirotor,
    body: Body,
    rotors: Rotors,
    charge: Charge,
) -> Result:
    def of_row(body: Body, speeds: Vector, gains: Vector, charge: Array) -> Result:
        sagging = vehicle.replace(thrust_scale=vehicle.thrust_scale * charge)
        return function(sagging, body, Spinning(speeds, gains))

    return jax.vmap(of_row)(body, Vector(*rotors[:, 0].T), Vector(*rotors[:, 1].T), jnp.asarray(charge))


def stepped(vehicle: Multirotor, body: Body, rotors: Rotors, charge: Charge, wind: Vector = ZERO) -> Body:
    """A batch of bodies one step later."""
    return _each(lambda flown, *row: flown.moved(*row, wind, STEP), vehicle, body, rotors, charge)


def felt(vehicle: Multirotor, body: Body, rotors: Rotors, charge: Charge, wind: Vector) -> Vector:
    """What an accelerometer on each of a batch of bodies would read."""
    return _each(lambda flown, *row: flown.loads(*row, wind)[0] / flown.mass, vehicle, body, rotors, charge)


def predicted(
    vehicle: Multirotor, signals: Signals, rotors: Rotors, starts: Starts, steps: tuple[int, ...]
) -> Body:
    """The body after each of these numbers of steps, indexed by that and then by start."""

    def step(body: Body, ahead: Int[Array, ""]) -> tuple[Body, Body]:
        after = stepped(vehicle, body, rotors[starts + ahead], jnp.ones(len(starts)))
        return after, after

    path = jax.lax.scan(step, logged(signals, starts), jnp.arange(max(steps)))[1]
    return jax.tree.map(lambda values: values[jnp.array(steps) - 1], path)


def errors(body: Body, truth: Body) -> dict[str, Vector]:
    turn = truth.quaternion.inverse().compose(body.quaternion)
    return {
        "position": body.position - truth.position,
        "velocity": body.velocity - truth.velocity,
        "attitude": Vector(*turn[1:]) * (2 * jnp.sign(turn.w)),  # twice the sine of half the angle
        "body_rate": body.body_rate - truth.body_rate,
    }
