"""How far a vehicle is from each window of a log: one function for each stage of a fit."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from airschool.core.vector import Vector
from airschool.fitting import replay
from airschool.fitting.parameters import DELAY_UNIT, Parameters
from airschool.fitting.replay import Signals, Starts
from airschool.vehicles.multirotor import Multirotor

WINDOW = 50  # steps
QUICK = 3  # steps

type Residuals = Float[Array, "windows kinds"]
type Stage = Callable[[Multirotor, Parameters, Signals, Starts], Residuals]


def forces(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    if "velocity" in signals:
        return jnp.hstack(_summed(vehicle, parameters, signals, starts, "velocity", (4, 12)))
    halfway = replay.halfway_speeds(vehicle, signals)
    speeds = (halfway[starts] + halfway[starts + 1]) / 2
    specific_force = vehicle.thrusts(Vector(*speeds.T)).sum() / vehicle.mass
    return (specific_force - signals["accelerometer"][starts + 1, 2])[:, None]


def quick_forces(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    """One span less the next, which cancels a gust. A controller pushes against gusts, so over longer
    spans its pushes seem to do less than they really do.
    """
    first, both = _summed(vehicle, parameters, signals, starts, "velocity", (QUICK, 2 * QUICK))
    return both - 2 * first


def quick_turns(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    """One span less the next, which cancels any slow torque. On real vehicles the air's slow torques
    far outweigh those that turn them, and would otherwise be mistaken for inertia.
    """
    first, both = _summed(vehicle, parameters, signals, starts, "body_rate", (QUICK, 2 * QUICK))
    return both - 2 * first


def slow_turns(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    return _summed(vehicle, parameters, signals, starts, "body_rate", (WINDOW,))[0]


def motors(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    """From commands to measured speeds. The wanted speed is a straight line in the motors' voltage."""
    drive = signals["commands"] * signals.get("voltage", 1.0)
    measured = signals["rotor_speeds"]
    relative = 1 + parameters["offset"] + jnp.exp(parameters["gain"]) * (drive / drive[starts].mean() - 1)
    _, predicted = replay.rotor_speeds(vehicle, measured[starts].mean() * relative)
    return jnp.subtract(predicted, measured)[starts]


def _summed(
    vehicle: Multirotor,
    parameters: Parameters,
    signals: Signals,
    starts: Starts,
    quantity: str,
    spans: tuple[int, ...],
) -> list[Float[Array, "windows 3"]]:
    """The errors of one-step predictions along the logged flight, summed over each span of steps."""
    speeds = replay.halfway_speeds(vehicle, signals)
    rows = jnp.arange(len(speeds) - 1)
    # Gyros are filtered, and clocks differ: the motion may be logged up to a few steps late.
    interpolate = jax.vmap(jnp.interp, in_axes=(None, None, 1), out_axes=1)
    delayed = interpolate(rows - DELAY_UNIT * parameters["delay"], jnp.arange(len(speeds)), speeds)
    predicted = replay.stepped(vehicle, replay.logged(signals, rows), delayed)
    errors = replay.errors(predicted, replay.logged(signals, rows + 1))[quantity].array()
    windows = errors[starts[:, None] + jnp.arange(max(spans))]
    return [windows[:, :span].sum(axis=1) for span in spans]
