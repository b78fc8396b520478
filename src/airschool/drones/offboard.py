"""The vehicle's own rate loop, for a policy that sends it thrust and body rates over a link."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax

from airschool.control.gains import Gains
from airschool.control.rates import RateLoop
from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.vector import ZERO, Vector
from airschool.vehicles.multirotor import MultirotorState

STEP = 0.0025  # s, at most, between the loop's turns
# Firmware does not overdrive its motors, so their response is their own lag.
FIRMWARE = Gains(response=10.0, rate=1.1, yaw=0.35, yaw_share=0.6)


class Firmware(NamedTuple):
    """Nobody knows how a user's rate loop is tuned, so each episode draws its gains."""

    proportional: Scalar  # relative to the usual gain
    integral: Scalar  # 1/s
    trim: Vector = ZERO  # rad/s: the integral so far

    @staticmethod
    def drawn(random: Random) -> "Firmware":
        return Firmware(2.0 ** random.signed(), random.uniform(0.0, 2.0))


def fly(
    loop: RateLoop,
    firmware: Firmware,
    motion: MultirotorState,
    setpoint: Vector,
    period: float,
    physics: Callable[[MultirotorState, Vector, float], MultirotorState],
) -> tuple[Firmware, MultirotorState]:
    """Hold a setpoint for one period. `physics` advances the motion under motor commands for a time."""
    turns = math.ceil(period / STEP - 1e-6)

    def turn(_: int, now: tuple[Vector, MultirotorState]) -> tuple[Vector, MultirotorState]:
        trim, motion = now
        error = setpoint[1:] - motion.body.body_rate
        motors = loop.command(
            loop.lift(setpoint[0]), (error + trim) * firmware.proportional, motion.rotor_speeds
        )
        trim = (trim + error * (firmware.integral * period / turns)).clip(-1.0, 1.0)
        return trim, physics(motion, motors, period / turns)

    trim, motion = jax.lax.fori_loop(0, turns, turn, (firmware.trim, motion))
    return firmware._replace(trim=trim), motion
