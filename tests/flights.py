"""Simulated flights, as logs."""

import functools
import json
import struct
import zlib

import jax
import numpy as np
from helpers import array, hovering, make_config
from scipy.signal import lfilter
from typer.testing import CliRunner

from airschool.cli.main import app
from airschool.core.trees import settled
from airschool.core.vector import UP, ZERO, Vector
from airschool.logs.log import read
from airschool.sensors.readings import DroneReadings, Target

TRUTH = {
    "vehicle.inertia": [2.4e-5, 2.1e-5, 3.99e-5],
    "vehicle.motor.thrust": [0.0, 0.0, 0.15],
    "vehicle.motor.lag": [0.045, 0.045],
    "vehicle.motor.torque_per_thrust": 0.01,
    "vehicle.drag.linear": [0.009, 0.009, 0.012],
    "vehicle.centre_of_mass": [0.002, -0.001, 0.0],
}
HEADER = "time_s,x_m,y_m,z_m,qw,qx,qy,qz,vx_m_per_s,vy_m_per_s,vz_m_per_s,"
HEADER += "rate_x_rad_per_s,rate_y_rad_per_s,rate_z_rad_per_s,motor_1,motor_2,motor_3,motor_4"


@functools.cache
def lively_flight(**truth):
    """A minute of lively flight with sensor noise, as the columns of HEADER; and the accelerometer in g.

    `truth` may give `delay` in steps, `sag`, and a `torque` in N m that lasts 0.1 s, or a vehicle's fields.
    """
    task, generator = make_config(settings=TRUTH).task, np.random.default_rng(0)
    delay, sag, torque = (truth.pop(name, 0) for name in ("delay", "sag", "torque"))
    pilot, vehicle = task.baseline(), task.vehicle.replace(**truth)
    kept = np.exp(-0.1)
    torques = lfilter(
        [torque * (1 - kept**2) ** 0.5], [1, -kept], np.random.default_rng(1).normal(size=(2, 6000))
    )
    world = np.column_stack([1 - sag * np.linspace(0, 1, 6000), *torques])
    targets = np.repeat(generator.uniform(-1, 1, (40, 4)), 150, axis=0)
    stirring = np.repeat(generator.normal(0, 0.08, (1500, 4)), 4, axis=0)

    def step(flying, wanted):
        (motion, memory, sent), (target, stir, (charge, roll, pitch)) = flying, wanted
        memory, command = pilot.act(
            memory, DroneReadings.of(motion.body, Target(Vector(*target[:3]) + UP * 3, heading=target[3]))
        )
        command = (command + Vector(*stir)).clip(0.0, 1.0)
        felt = vehicle.thrusts(motion.rotor_speeds).sum() / (vehicle.mass * 9.80665)
        arriving, *sent = *sent, command
        flown = vehicle.replace(
            thrust_scale=vehicle.thrust_scale * charge, outside_torque=Vector(roll, pitch, 0.0)
        )
        return (flown.step(motion, arriving, ZERO, 0.01), memory, sent), (motion.body, command, felt)

    start = hovering(vehicle, position=UP * 3.0)
    first = settled((start, pilot.initial_memory(), [start.rotor_speeds] * delay))
    body, commands, felt = jax.lax.scan(step, first, jax.tree.map(np.float32, (targets, stirring, world)))[1]
    noisy = (
        array(part) + generator.normal(0, deviation, array(part).shape)
        for part, deviation in zip(body, (1e-3, 5e-4, 5e-3, 0.02), strict=True)
    )
    return np.column_stack([np.arange(6000) * 0.01, *noisy, array(commands)]), felt + generator.normal(
        0, 0.01, 6000
    )


def as_csv(rows, header=HEADER):
    return (
        "\n".join([header, *(",".join(f"{value:.6f}" for value in row).replace("nan", "") for row in rows)])
        + "\n"
    )


def run(*arguments):
    words = ["vehicle", *map(str, arguments), "--json"]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


def sd_log(columns, rows, others=1):
    """The records of an event that nothing reads come first."""
    names = b"".join(name.encode() + b"\0" for name in columns)
    content = b"\xbc" + struct.pack("<HHH", 2, 2, 7) + b"other\0" + struct.pack("<H", 1) + b"x(B)\0"
    content += (
        struct.pack("<H", 1)
        + b"fixed\0"
        + struct.pack("<H", len(columns))
        + names
        + struct.pack("<HQB", 7, 0, 1) * others
    )
    form = struct.Struct("<HQ" + "".join(name[-2] for name in columns))
    content += b"".join(form.pack(1, *row) for row in rows)
    return content + struct.pack("<I", zlib.crc32(content))


def read_one(path, layout=None):
    (log,) = read(path, 4, layout)
    return log
