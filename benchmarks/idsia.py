"""Fit IDSIA's Crazyflie Brushless, and test the model on its `melon` flight, in open and in closed loop.

The closed loop is the firmware's own Mellinger controller and mixer, with their default gains. They come from
the Python bindings in your own copy of crazyflie-firmware, configured for the brushless.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from scipy.signal import savgol_filter

from airschool.core import tables
from airschool.core.rotation import Quaternion
from airschool.core.trees import settled
from airschool.core.vector import ZERO, Vector
from airschool.vehicles.body import Body
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.multirotor import MultirotorState

FITTED = "raw_multisine_20251017_run1.csv", "raw_random1_20251017_run1.csv"
TESTED, OPEN_LOOP = "raw_melon_20251017_run1.csv", "bench_melon_run1.csv"
MASS = 0.045  # kg, as its authors give it
FIRMWARE_MASS, IDLE = 0.0393, 10_000  # kg and counts: the brushless platform's defaults
TICK = 0.002  # s between the controller's steps
LAST = 62.5  # s: where the melon ends
JUMP, SMOOTHING = 0.1, 61  # m between rows, and rows


def airschool(*arguments):
    command = [sys.executable, "-m", "airschool", "vehicle", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def open_loop(vehicle, folder):
    score = airschool("score", vehicle, folder / OPEN_LOOP)
    places = [score["seconds"].index(seconds) for seconds in (0.01, 0.1, 0.5)]
    print("| Mean error at 0.01, 0.1 and 0.5 s | " + " | ".join(score["units"]) + " |")
    for who in "physics", "hold_still":
        cells = (" / ".join(f"{score[who][name][place]:.4f}" for place in places) for name in score["units"])
        print(f"| {who} | {' | '.join(cells)} |")


def columns(flight, form, parts="xyz"):
    return np.column_stack([flight[form.format(part)] for part in parts])


def derivative(piece, order):
    return savgol_filter(piece, SMOOTHING, 5, deriv=order, delta=0.01, axis=0)


def setpoints(flight, times):
    """The reference's position, velocity and acceleration. The log has only the first."""
    reference = columns(flight, "{}_r")
    known = np.isfinite(reference).all(axis=1)
    even = np.arange(0, LAST, 0.01)
    reference = np.column_stack([np.interp(even, flight["t"][known], each) for each in reference[known].T])
    # It jumps where the melon begins, and no jump is fed forward.
    pieces = np.split(
        reference, np.flatnonzero(np.linalg.norm(np.diff(reference, axis=0), axis=1) > JUMP) + 1
    )
    found = [reference, *(np.vstack([derivative(piece, order) for piece in pieces]) for order in (1, 2))]
    return np.stack(found, axis=1)[(times / 0.01).astype(int).clip(0, len(even) - 1)]


def assign(target, values, names=("x", "y", "z")):
    for name, value in zip(names, values, strict=True):
        setattr(target, name, float(value))


def closed_loop(firmware, file, flight, sag):
    """The simulated positions at the log's times, from its state at the first of them."""
    vehicle = file.build()
    vehicle = vehicle.replace(thrust_scale=vehicle.thrust_scale * (1 - sag))
    step = jax.jit(lambda state, command: vehicle.step(state, Vector(*command), ZERO, TICK))
    first = flight[0]
    start = Body(
        Vector(first["x"], first["y"], first["z"]), Quaternion(*(first[f"q{part}"] for part in "wxyz"))
    )
    state = settled(MultirotorState(start, Vector(*[0.6] * 4)))
    controller, setpoint = firmware.controllerMellinger_t(), firmware.setpoint_t()
    firmware.controllerMellingerInit(controller)
    controller.mass = FIRMWARE_MASS
    setpoint.mode.x = setpoint.mode.y = setpoint.mode.z = setpoint.mode.yaw = firmware.modeAbs
    estimate, sensors, control = firmware.state_t(), firmware.sensorData_t(), firmware.control_t()
    uncapped, counts = firmware.motors_thrust_uncapped_t(), firmware.motors_thrust_pwm_t()

    times = np.arange(0, LAST + TICK, TICK)
    commands, path = [np.full(4, 0.6)] * round(file.measured.delay / TICK), []
    for tick, (position, velocity, acceleration) in enumerate(setpoints(flight, times)):
        body = jax.device_get(state.body)
        assign(setpoint.position, position)
        assign(setpoint.velocity, velocity)
        assign(setpoint.acceleration, acceleration)
        assign(estimate.position, body.position)
        assign(estimate.velocity, body.velocity)
        assign(estimate.attitudeQuaternion, body.quaternion, "wxyz")
        assign(sensors.gyro, np.degrees(body.body_rate.parts))
        firmware.controllerMellinger(controller, control, setpoint, sensors, estimate, 0)
        firmware.powerDistribution(control, uncapped)
        firmware.powerDistributionCap(uncapped, counts)
        sent = [getattr(counts.motors, f"m{motor}") for motor in range(1, 5)]
        commands.append(np.maximum(sent, IDLE) / 65535)
        state = step(state, np.float32(commands[tick]))
        path.append(body.position.parts)
    return np.column_stack([np.interp(flight["t"], times, each) for each in np.transpose(path)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help=f"a folder with {', '.join((*FITTED, TESTED, OPEN_LOOP))}")
    parser.add_argument("--bindings", type=Path, help="the folder of cffirmware.py, for the closed loop")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fitted = Path(scratch) / "idsia.toml"
        logs = (arguments.logs / name for name in FITTED)
        airschool("fit", *logs, "--vehicle", "crazyflie-brushless", "--mass", MASS, "--out", fitted)
        file = MultirotorFile.parse(tables.nest(tables.read_toml(fitted)), "the fit")
        open_loop(fitted, arguments.logs)
    if not arguments.bindings:
        return
    sys.path.append(str(arguments.bindings))
    firmware = importlib.import_module("cffirmware")
    flight = np.genfromtxt(arguments.logs / TESTED, delimiter=",", names=True)
    real, reference = columns(flight, "{}"), columns(flight, "{}_r")
    scored = (flight["t"] <= LAST) & np.isfinite(real + reference).all(axis=1)

    def apart(first, second):
        return f"{100 * np.sqrt(((first - second)[scored] ** 2).sum(axis=1).mean()):.1f}"

    print(f"\nThe real flight is {apart(real, reference)} cm RMS from its reference.")
    print("| Sag | From the real flight, cm RMS | From the reference |")
    for sag in np.array([0.0, 0.5, 1.0]) * file.measured.sag:
        path = closed_loop(firmware, file, flight, sag)
        print(f"| {sag:.3f} | {apart(path, real)} | {apart(path, reference)} |", flush=True)


if __name__ == "__main__":
    main()
