"""How well a vehicle file predicts a flight that it was not fitted to."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from airschool.compiling import compiler
from airschool.core.errors import InputError
from airschool.fitting import layout, replay
from airschool.logs.cleaning import STEP
from airschool.logs.log import Log
from airschool.pictures.charts import Chart, Series
from airschool.vehicles.body import Body
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.multirotor import Multirotor

STEPS = (1, 5, 10, 20, 30, 40, 50)
REPORTED = (1, 10, 50)
PREDICTORS = ("physics", "hold_still")
BLOCK = 4096  # starts at a time, which bounds the memory
UNITS = {"position": "m", "velocity": "m/s", "attitude": "rad", "body_rate": "rad/s"}


def score(file: MultirotorFile, log: Log) -> dict[str, Any]:
    """Starts at every row, flies open loop, and averages the size of the error: IDSIA's protocol."""
    signals, starts = dict(log.signals), log.starts(max(STEPS))
    vehicle, delay = file.build(), 0.0
    if file.motor.top_speed and "rotor_speeds" in signals:
        signals["rotor_speeds"] = replay.as_commands(vehicle, signals["rotor_speeds"] / file.motor.top_speed)
    elif "commands" in signals:
        signals.pop("rotor_speeds", None)
        delay = file.measured.delay
    else:
        raise InputError(
            "This log has rotor speeds, so the vehicle needs `motor.top_speed`, in rad/s. `vehicle fit` "
            "writes it."
        )
    if not starts.size:
        raise InputError("The log has no half second of unbroken flight.")
    layout.check(
        vehicle,
        log,
        layout.Turning.of(vehicle.replace(lag_rising=max(vehicle.lag_rising, STEP)), log.signals, starts),
        starts,
    )
    signals = jax.device_put({name: values.astype(np.float32) for name, values in signals.items()})
    rotors = compiler.jit(_rotors, "none")(vehicle, signals, delay)
    # The last block is filled up with repeats, so that one program serves them all.
    blocks = np.resize(starts, (math.ceil(len(starts) / BLOCK), BLOCK))
    found = [compiler.jit(_error_norms, "none")(vehicle, signals, rotors, block) for block in blocks]

    def mean(*parts: Float[Array, "horizons block"]) -> list[float]:
        return np.hstack(parts)[:, : len(starts)].mean(axis=1, dtype=float).tolist()

    means = jax.tree.map(mean, *found)
    names = [*UNITS] if "velocity" in signals else ["body_rate"]
    notes = [*log.notes, *filter(None, [log.too_slow])]
    if means["physics"]["body_rate"][2] > means["hold_still"]["body_rate"][2]:
        notes.append(
            "Holding the body rate still predicts it better. That is usual on a real flight, where the "
            "motors answer disturbances that no log shows. Compare two files by these errors."
        )
    return {
        "seconds": [round(steps * STEP, 2) for steps in STEPS],
        "starts": len(starts),
        "units": {name: UNITS[name] for name in names},
        **{who: {name: means[who][name] for name in names} for who in means},
        "notes": notes,
    }


def _rotors(vehicle: Multirotor, signals: replay.Signals, delay: float) -> replay.Rotors:
    return replay.later(replay.spinning(vehicle, signals), delay)


def _error_norms(
    vehicle: Multirotor, signals: replay.Signals, rotors: replay.Rotors, starts: replay.Starts
) -> dict[str, dict[str, Float[Array, "horizons windows"]]]:
    truth = replay.logged(signals, starts + jnp.array(STEPS)[:, None])

    def norms(body: Body) -> dict[str, Array]:
        found = {name: jnp.asarray(error.norm(0.0)) for name, error in replay.errors(body, truth).items()}
        found["attitude"] = 2 * jnp.arcsin(jnp.minimum(found["attitude"] / 2, 1.0))
        return found

    return {
        "physics": norms(replay.predicted(vehicle, signals, rotors, starts, STEPS)),
        "hold_still": norms(replay.logged(signals, starts)),
    }


def table(result: dict[str, Any]) -> list[list[str]]:
    rows = [["mean error", "ahead", *(who.replace("_", " ") for who in PREDICTORS)]]
    for name, unit in result["units"].items():
        for steps in REPORTED:
            place = STEPS.index(steps)
            label = f"{name.replace('_', ' ')} ({unit})" if steps == REPORTED[0] else ""
            errors = [f"{result[who][name][place]:.4f}" for who in PREDICTORS]
            rows.append([label, f"{result['seconds'][place]} s", *errors])
    return rows


def charts(result: dict[str, Any]) -> list[Chart]:
    return [
        Chart(
            name.replace("_", " "),
            "time ahead (s)",
            f"mean error ({unit})",
            [Series(who.replace("_", " "), result["seconds"], result[who][name]) for who in PREDICTORS],
        )
        for name, unit in result["units"].items()
    ]
