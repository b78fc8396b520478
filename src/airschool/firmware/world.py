"""The vehicle that a firmware flies, and its raw sensors. Everything here is in our own frames."""

import collections
import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from airschool.compiling import compiler
from airschool.core.random import Random, Seed, generator_for
from airschool.core.trees import settled
from airschool.core.vector import UP, Vector
from airschool.drones.drone import Drone
from airschool.vehicles.body import Body

Three = Float[np.ndarray, "3"]

# Standard deviations for each sample: at rest, and what rotors at their top speed add.
GYRO_NOISE, GYRO_VIBRATION = 0.003, 0.05  # rad/s
ACCELEROMETER_NOISE, ACCELEROMETER_VIBRATION = 0.03, 0.6  # m/s²
GYRO_BIAS, ACCELEROMETER_BIAS = 0.002, 0.03  # what calibration leaves, drawn once
MOCAP_NOISE, MOCAP_LATENCY = 0.001, 0.02  # m and s


class Moment(NamedTuple):
    time: Any  # s; a record has an array for this, and a row for each of the others
    position: Three
    quaternion: Float[np.ndarray, "4"]
    velocity: Three
    body_rate: Three
    gyro: Three
    accelerometer: Three  # m/s², which is +9.81 in z at rest
    impact: float  # m/s at which it has just met the ground


class World:
    """One episode of a task's drone, on the ground at the origin. The firmware is its estimator."""

    def __init__(self, drone: Drone, period: float, seed: int) -> None:
        self.period, self.vehicle = period, drone.vehicle
        self.generator = generator_for("firmware", seed)
        self.delaying = False  # whether commands are late by the task's delay
        self._late = collections.deque[np.ndarray](maxlen=1 + round(sum(drone.delay) / 2 / period))
        self._past = collections.deque[Moment](maxlen=round(1 / period))
        self._biases = self.generator.normal(size=(2, 3)) * [[GYRO_BIAS], [ACCELEROMETER_BIAS]]
        self._steps, self._seed = 0, Seed.drawn(self.generator)
        drone = dataclasses.replace(
            drone, control="motors", estimator="ideal", delay=(0.0, 0.0), ground=True, period=period
        )
        first = drone.reset(Random(self._seed), Body(), drone.stopped, drone.stopped)
        # One array passes into compiled code far sooner than a tree of them.
        self._state, unflatten = ravel_pytree(settled(first))

        def advance(flat: Array, motors: Array, count: Array) -> tuple[Array, Array]:
            before = unflatten(flat)
            after = drone.step(before, Vector(*motors), Random(self._seed, count))
            body = after.body
            felt = (body.velocity - before.body.velocity) / period + UP * drone.vehicle.gravity
            shown = body, body.quaternion.to_body(felt), after.impact, after.rotor_speeds.mean()
            return ravel_pytree(settled(after))[0], ravel_pytree(shown)[0]

        self._advance = compiler.jit(advance, "less")

    def step(self, motors: Float[np.ndarray, " rotors"]) -> Moment:
        self._late.append(np.asarray(motors, np.float32))
        self._steps += 1
        arriving = self._late[0 if self.delaying else -1]
        self._state, shown = self._advance(self._state, arriving, np.int32(self._steps))
        values = np.asarray(shown, float)
        rate, felt, (impact, speed) = values[10:13], values[13:16], values[16:]
        gyro, accelerometer = self.generator.normal(size=(2, 3))
        self._past.append(
            Moment(
                self._steps * self.period,
                values[:3],
                values[3:7],
                values[7:10],
                rate,
                rate + self._biases[0] + gyro * (GYRO_NOISE + GYRO_VIBRATION * speed),
                felt
                + self._biases[1]
                + accelerometer * (ACCELEROMETER_NOISE + ACCELEROMETER_VIBRATION * speed),
                impact,
            )
        )
        return self._past[-1]

    def ago(self, seconds: float) -> Moment:
        return self._past[max(-1 - round(seconds / self.period), -len(self._past))]

    def is_due(self, rate: float) -> bool:
        """Whether a sensor of this many samples a second has one now."""
        return self._steps % round(1 / (rate * self.period)) == 0

    def captured(self) -> tuple[Three, Float[np.ndarray, "4"]]:
        """The position and the attitude, as motion capture gives them."""
        then = self.ago(MOCAP_LATENCY)
        return then.position + MOCAP_NOISE * self.generator.normal(size=3), then.quaternion
