"""Flying our physics open loop along a log."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from airschool.core.arrays import AnyArray
from airschool.core.rotation import Quaternion
from airschool.core.vector import ZERO, Vector
from airschool.logs.log import STEP
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import Multirotor, MultirotorState

type Signals = Mapping[str, Float[AnyArray, "rows _"]]
type Starts = Int[AnyArray, " windows"]  # the row at which each window begins
type Speeds = Float[AnyArray, "rows rotors"]  # fractions of the top speed


def rotor_speeds(vehicle: Multirotor, commands: Speeds) -> tuple[Speeds, Speeds]:
    """In the middle of each row's step, and at its start, from the commands alone."""

    def spin(speeds: Vector, command: Float[AnyArray, " rotors"]) -> tuple[Vector, tuple[Array, Array]]:
        halfway, after = vehicle.spin(speeds, Vector(*command), STEP)
        return after, (halfway.array(), speeds.array())

    return jax.lax.scan(spin, Vector(*commands[0]), commands)[1]


def halfway_speeds(vehicle: Multirotor, signals: Signals) -> Speeds:
    """Measured speeds, as fractions of the top one, are used where the log has them."""
    if "rotor_speeds" not in signals:
        return rotor_speeds(vehicle, signals["commands"])[0]
    speeds = signals["rotor_speeds"]
    return (speeds + jnp.concatenate([speeds[1:], speeds[-1:]])) / 2


def logged(signals: Signals, rows: Int[AnyArray, "..."]) -> Body:
    """With the IMU alone, the vehicle is taken to be level and at rest in the air."""
    rate = Vector(*jnp.unstack(signals["body_rate"][rows], axis=-1))
    if "velocity" not in signals:
        return jax.tree.map(lambda part: jnp.broadcast_to(part, rate.x.shape), Body(body_rate=rate))
    position, attitude, velocity = (
        jnp.unstack(signals[name][rows], axis=-1) for name in ("position", "quaternion", "velocity")
    )
    return Body(Vector(*position), Quaternion(*attitude), Vector(*velocity), rate)


def stepped(vehicle: Multirotor, body: Body, speeds: Speeds) -> Body:
    """A batch of bodies one step later, with their rotors turning at these speeds throughout."""
    direct = vehicle.replace(lag_rising=0.0, lag_falling=0.0)

    def step(body: Body, turning: Vector) -> Body:
        return direct.step(MultirotorState(body, turning), turning, ZERO, STEP).body

    return jax.vmap(step)(body, Vector(*speeds.T))


def predicted(
    vehicle: Multirotor, signals: Signals, speeds: Speeds, starts: Starts, steps: tuple[int, ...]
) -> Body:
    """The body after each of these numbers of steps, indexed by that and then by start."""

    def step(body: Body, ahead: Int[Array, ""]) -> tuple[Body, Body]:
        after = stepped(vehicle, body, speeds[starts + ahead])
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
