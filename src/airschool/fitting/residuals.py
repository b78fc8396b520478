"""How far a vehicle is from each window of a log: one function for each stage of a fit."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float

from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector
from airschool.fitting import replay
from airschool.fitting.parameters import BIAS_UNIT, DELAY_UNIT, SAG_UNIT, WIND_UNIT, Parameters
from airschool.fitting.replay import Charge, Signals, Starts
from airschool.logs.cleaning import STEP
from airschool.vehicles.multirotor import Multirotor

WINDOW = 50  # steps
QUICK = 3  # steps

type Residuals = Float[Array, "windows kinds"]
type Stage = Callable[[Multirotor, Parameters, Signals, Starts], Residuals]
type StepErrors = Float[Array, "rows axes"]  # of predictions one step ahead, along the logged flight


def forces(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    errors = velocity_errors(vehicle, parameters, signals)
    return jnp.hstack([summed(errors, starts, 4), summed(errors, starts, 12)])


def slow_forces(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    """For a log that has too few of its commands to show any but their mean."""
    return summed(velocity_errors(vehicle, parameters, signals), starts, WINDOW)


def quick_forces(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    """One span less the next, which cancels a gust. A controller pushes against gusts, so over longer
    spans its pushes seem to do less than they really do.
    """
    return _change(velocity_errors(vehicle, parameters, signals), starts, QUICK)


def quick_turns(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    """One span less the next, which cancels any slow torque. On real vehicles the air's slow torques
    far outweigh those that turn them, and would otherwise be mistaken for inertia.
    """
    return _change(rate_errors(vehicle, parameters, signals), starts, QUICK)


def slow_turns(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    return summed(rate_errors(vehicle, parameters, signals), starts, WINDOW)


def motors(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    """From the commands to the measured speeds, which are given over their usual value.

    Thrust goes with the square of the true speed, so this finds the shape of the thrust curve too.
    """
    lagged = replay.rotor_speeds(vehicle, signals["commands"])[1]
    lagged = replay.later(lagged, DELAY_UNIT * parameters["motor_delay"])[starts]
    thrusts = vehicle.thrusts(Vector(*lagged.T)).array()
    share = (
        thrusts
        * _charge(parameters, signals)[starts, None]
        * (vehicle.rotors / vehicle.mass / vehicle.gravity)
    )
    speeds = jnp.exp(parameters["gain"]) * jnp.sqrt(jnp.maximum(share, 1e-4))
    return speeds - signals["rotor_speeds"][starts]


def estimate(vehicle: Multirotor, parameters: Parameters, signals: Signals, starts: Starts) -> Residuals:
    """The estimated velocity against the IMU, which needs no model. One span less the next cancels bias."""
    attitude = Quaternion(*jnp.unstack(signals["quaternion"], axis=-1))
    felt = attitude.to_world(Vector(*jnp.unstack(signals["accelerometer"], axis=-1))).array()
    late = replay.later(felt, DELAY_UNIT * parameters["estimate_delay"] - STEP / 2)
    return _change(late[:-1] * STEP - jnp.diff(signals["velocity"], axis=0), starts, WINDOW // 2)


def velocity_errors(vehicle: Multirotor, parameters: Parameters, signals: Signals) -> StepErrors:
    """By the accelerometer if there is one, which no estimator delays. Without airspeed, only along z."""
    rows = jnp.arange(len(signals["body_rate"]))
    body, wind = replay.logged(signals, rows), _wind(parameters)
    bias = jnp.array([parameters["bias_x"], parameters["bias_y"], 0.0]) * (BIAS_UNIT * STEP)
    rotors = replay.spinning(vehicle, signals, at_rows="accelerometer" in signals)
    charge = _thrust_left(parameters, signals)
    delay = DELAY_UNIT * parameters["force_delay"]
    if "accelerometer" in signals:
        felt = replay.felt(vehicle, body, replay.later(rotors, delay), charge, wind)
        errors = (felt.array() - signals["accelerometer"]) * STEP + bias
        return errors if "velocity" in signals else errors[:, 2:]
    # A late velocity answers to the attitude and the thrust of earlier rows.
    late = DELAY_UNIT * parameters["estimate_delay"]
    attitude = Quaternion(*jnp.unstack(replay.later(signals["quaternion"], late), axis=-1)).normalised()
    after = replay.stepped(
        vehicle, body._replace(quaternion=attitude), replay.later(rotors, delay + late), charge, wind
    )
    return after.velocity.array()[:-1] - signals["velocity"][1:] + bias


def rate_errors(vehicle: Multirotor, parameters: Parameters, signals: Signals) -> StepErrors:
    body = replay.logged(signals, jnp.arange(len(signals["body_rate"])))
    rotors = replay.later(replay.spinning(vehicle, signals), DELAY_UNIT * parameters["delay"])
    after = replay.stepped(vehicle, body, rotors, _thrust_left(parameters, signals), _wind(parameters))
    return after.body_rate.array()[:-1] - signals["body_rate"][1:]


def summed(errors: StepErrors, starts: Starts, span: int) -> Residuals:
    return errors[starts[:, None] + jnp.arange(span)].sum(axis=1)


def _change(errors: StepErrors, starts: Starts, span: int) -> Residuals:
    return summed(errors, starts + span, span) - summed(errors, starts, span)


def _wind(parameters: Parameters) -> Vector:
    return Vector(parameters["wind_x"], parameters["wind_y"], 0.0) * WIND_UNIT


def _charge(parameters: Parameters, signals: Signals) -> Charge:
    return 1 - SAG_UNIT * parameters["sag"] * signals["drain"][:, 0]


def _thrust_left(parameters: Parameters, signals: Signals) -> Charge:
    """Measured speeds have sagged already."""
    return jnp.ones(len(signals["drain"])) if "rotor_speeds" in signals else _charge(parameters, signals)
