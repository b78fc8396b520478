"""Fitting a multirotor to a log, by the slopes of our own physics over short windows of it."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from airschool.compiling import compiler
from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.core.vector import Vector
from airschool.fitting import replay
from airschool.fitting.least_squares import Estimate, solve
from airschool.fitting.logs import Log
from airschool.fitting.parameters import (
    FORCES,
    INERTIAS,
    MOTORS,
    NAMES,
    RESPONSE,
    TORQUES,
    Fit,
    Parameters,
    adjusted,
    described,
)
from airschool.fitting.replay import Signals
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor

WINDOW = 50  # rows
MOST_WINDOWS = 10_000
GROUP = 100  # rows whose windows count as one observation
DELAY = 3.0  # steps, for a parameter of 1
UNEXPLAINED = 0.7  # the share of the variance of quick turns that may be left, for an inertia to count

Stage = Callable[[Multirotor, Parameters, Signals, jax.Array], jax.Array]


def fit(file: MultirotorFile, log: Log) -> Fit:
    """The mass and the rotors' places are taken as known. The rest of `file` is where the fit starts.

    It goes in stages, each on the part of the motion that tells most about its own parameters.
    """
    signals, start = {name: values.astype(np.float32) for name, values in log.signals.items()}, file.build()
    Handling.of(start)
    starts = log.starts(WINDOW)[::3]
    starts = starts[:: 1 + len(starts) // MOST_WINDOWS]
    if len(starts) < 60:
        raise InputError("The log has under two seconds of unbroken flight, which is too little to fit.")
    # A lag of zero could never be scaled up.
    start = start.replace(lag_rising=max(start.lag_rising, 0.005), lag_falling=max(start.lag_falling, 0.005))
    left_out, top_speed = ["drag_level", "drag_upward", "drag_height"] * ("velocity" not in signals), None
    if "rotor_speeds" in signals:
        start, top_speed = _by_speed(start, file.motor.top_speed, signals["rotor_speeds"][log.usable])
        signals["rotor_speeds"] /= top_speed
        left_out += ["lag", "lag_falling", "thrust_slope", "thrust_bend"]
    hover = float(np.median(signals["rotor_speeds" if top_speed else "commands"][log.usable]))
    values, errors = dict.fromkeys(NAMES, 0.0), dict.fromkeys(NAMES)

    def solved(stage: Stage, limits: Mapping[str, float], without: Collection[str] = ()) -> Estimate:
        chosen = {name: limit for name, limit in limits.items() if name not in without}
        return solve(_with_changes(stage), chosen, starts // GROUP, values, start, hover, signals, starts)

    def keep(found: Estimate) -> None:
        values.update(found.values)
        errors.update(found.errors)

    keep(solved(_forces, FORCES, left_out))
    if "velocity" in signals and not top_speed and _refutes(quick := solved(_quick_forces, RESPONSE), values):
        keep(quick)
        keep(solved(_forces, FORCES, RESPONSE))
    if errors["thrust"] is None:
        raise InputError(
            "The log does not even determine the thrust. Check the vehicle's mass, and the log's columns "
            "and units."
        )
    if {"rotor_speeds", "commands"} <= signals.keys():
        keep(solved(_motors, MOTORS))
    turning = solved(_quick_turns, INERTIAS)
    unexplained = _unexplained_axes(values | turning.values, start, hover, signals, starts)
    roll, pitch, yaw = adjusted(start, hover, values | turning.values).inertia
    # No flat body has such a yaw inertia, so the little that hints at it in this log is misleading.
    unexplained += ["inertia_z"] * bool(
        turning.errors["inertia_z"] and not max(roll, pitch) < yaw < roll + pitch
    )
    keep(solved(_quick_turns, INERTIAS, unexplained) if unexplained else turning)
    keep(solved(_slow_turns, TORQUES, left_out))
    return described(file, jax.tree.map(float, adjusted(start, hover, values)), hover, top_speed, errors)


@functools.cache
def _with_changes(stage: Stage) -> Callable[..., jax.Array]:
    def residuals(
        changes: Parameters, known: Parameters, start: Multirotor, hover: Scalar, *data: Any
    ) -> jax.Array:
        return stage(adjusted(start, hover, {**known, **changes}), {**known, **changes}, *data)

    return residuals


def _refutes(quick: Estimate, values: Parameters) -> bool:
    """Quick forces feel more noise than slow ones, so they are preferred only where those are clearly
    wrong.
    """
    errors = {name: error for name in ("lag", "thrust_slope") if (error := quick.errors[name])}
    return len(errors) == 2 and any(
        np.abs(quick.values[name] - values[name]) > 3 * errors[name] for name in errors
    )


def _unexplained_axes(values: Parameters, *data: Any) -> list[str]:
    """A slope fitted to motion that the rotors hardly explain is biased, however small its standard error."""
    residuals = compiler.jit(_with_changes(_quick_turns), "none")
    fitted, unturned = (
        np.median(
            np.square(
                residuals(
                    {name: values[name] + heavier for name in ("inertia_x", "inertia_y")}, values, *data
                )
            ),
            axis=0,
        )
        for heavier in (0.0, 10.0)
    )
    axes = ["inertia_x"], ["inertia_y"], ["yaw_torque", "inertia_z"]
    return [
        name
        for names, left in zip(axes, fitted / unturned, strict=True)
        if left > UNEXPLAINED
        for name in names
    ]


def _by_speed(start: Multirotor, top_speed: float | None, speeds: np.ndarray) -> tuple[Multirotor, float]:
    """Thrust goes with the square of a measured speed. A log cannot tell the top one, so if the file does
    not either, it is the speed that gives the file's full thrust.
    """
    full, share = start.thrust_curve.sum(), start.mass * start.gravity / start.rotors
    usual = float(np.median((speeds**2).mean(axis=1)))
    top_speed = top_speed or max(float(usual * full / share) ** 0.5, float(np.percentile(speeds, 99.9)))
    return start.replace(thrust_curve=Vector(0.0, 0.0, share * top_speed**2 / usual)), top_speed


def _misses(
    vehicle: Multirotor, changes: Parameters, signals: Signals, starts: jax.Array, name: str, *spans: int
) -> list[jax.Array]:
    """For each span, how far the changes that our physics predicts, step by step along the logged
    flight, add up to more than the logged ones.
    """
    speeds, rows = replay.halfway_speeds(vehicle, signals), jnp.arange(len(signals["body_rate"]) - 1)
    # Gyros are filtered, and clocks differ: the rates may be logged up to a few steps late.
    speeds = jax.vmap(jnp.interp, (None, None, 1), 1)(
        rows - DELAY * changes["delay"], jnp.arange(len(speeds)), speeds
    )
    before, after = replay.logged(signals, rows), replay.logged(signals, rows + 1)
    misses = replay.errors(replay.stepped(vehicle, before, speeds), after)[name].array()
    windows = misses[starts[:, None] + jnp.arange(max(spans))]
    return [windows[:, :span].sum(axis=1) for span in spans]


def _forces(vehicle: Multirotor, changes: Parameters, signals: Signals, starts: jax.Array) -> jax.Array:
    if "velocity" in signals:
        return jnp.hstack(_misses(vehicle, changes, signals, starts, "velocity", 4, 12))
    speeds = replay.halfway_speeds(vehicle, signals)
    lift = vehicle.thrusts(Vector(*(speeds[starts] + speeds[starts + 1]).T / 2)).sum() / vehicle.mass
    return (lift - signals["accelerometer"][starts + 1, 2])[:, None]


def _quick_forces(vehicle: Multirotor, changes: Parameters, signals: Signals, starts: jax.Array) -> jax.Array:
    """One span less the next, which cancels a gust. A controller pushes against gusts, so over longer
    spans its pushes seem to do less than they really do.
    """
    first, both = _misses(vehicle, changes, signals, starts, "velocity", 3, 6)
    return both - 2 * first


def _quick_turns(vehicle: Multirotor, changes: Parameters, signals: Signals, starts: jax.Array) -> jax.Array:
    """One span less the next, which cancels any slow torque. On real vehicles the air's slow torques
    far outweigh those that turn them, and would otherwise be mistaken for inertia.
    """
    first, both = _misses(vehicle, changes, signals, starts, "body_rate", 3, 6)
    return both - 2 * first


def _slow_turns(vehicle: Multirotor, changes: Parameters, signals: Signals, starts: jax.Array) -> jax.Array:
    return _misses(vehicle, changes, signals, starts, "body_rate", WINDOW)[0]


def _motors(vehicle: Multirotor, changes: Parameters, signals: Signals, starts: jax.Array) -> jax.Array:
    """From commands to measured speeds. The wanted speed is a straight line in the motors' voltage."""
    drive, speeds = signals["commands"] * signals.get("voltage", 1.0), signals["rotor_speeds"]
    wanted = 1 + changes["offset"] + jnp.exp(changes["gain"]) * (drive / drive[starts].mean() - 1)
    return (replay.rotor_speeds(vehicle, speeds[starts].mean() * wanted)[1] - speeds)[starts]
