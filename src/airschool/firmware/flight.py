"""The one loop that flies the plan in any firmware."""

import abc
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float

from airschool.core.errors import AirschoolError
from airschool.drones.drone import CRASH_SPEED
from airschool.firmware import plan
from airschool.firmware.plan import Setpoint
from airschool.firmware.world import Moment, World

SETPOINT_RATE = 100.0  # Hz, at which the flight is recorded too
PATIENCE = 60.0  # s of simulated time, for the firmware to be ready
STRAYED = 100.0  # m


class BootedFirmware(abc.ABC):
    """One boot of a firmware, flying `world`."""

    period: ClassVar[float]  # s between samples of its gyro
    world: World
    # Rows of a time, and then a position and a velocity; or a quaternion and a body rate.
    places: list[list[float]]
    attitudes: list[list[float]]

    @abc.abstractmethod
    def step(self, now: Moment) -> Float[np.ndarray, " rotors"]:
        """Give it a sample of its sensors. Returns the rotor speeds that it asks for."""

    @abc.abstractmethod
    def is_ready(self, now: Moment) -> bool:
        """Whether it can take off. This is asked until it can."""

    @abc.abstractmethod
    def order(self, setpoint: Setpoint, part: str, by_policy: bool) -> None:
        """Say where to be, and who is to fly."""

    @abc.abstractmethod
    def mode(self) -> str:
        """ "policy" while that is flying, and otherwise the firmware's own word."""

    def messages(self) -> str:
        """What it last said, for an error."""
        return ""


class FlightRecord(NamedTuple):
    """Times are from the take-off, and the estimate's positions from where it then was."""

    truth: Moment  # with a row for each sample
    places: Float[np.ndarray, "samples 7"]
    attitudes: Float[np.ndarray, "samples 8"]
    modes: list[str]
    ending: str
    touchdown: float  # m/s


def fly(firmware: BootedFirmware, by_policy: bool, duration: float | None = None) -> FlightRecord:
    """The whole plan, or its first `duration` seconds."""
    world, duration = firmware.world, duration or plan.DURATION
    now = world.step(np.zeros(world.vehicle.rotors))
    while not firmware.is_ready(now):
        if now.time > PATIENCE:
            raise AirschoolError(
                f"The firmware was not ready to fly in {PATIENCE:g} s.\n{firmware.messages()}"
            )
        now = world.step(firmware.step(now))
    began, origin = now.time, np.array(firmware.places[-1][1:4])
    truth, modes, touchdown = [], [], 0.0
    while (time := now.time - began) < duration and touchdown <= CRASH_SPEED:
        if world.is_due(SETPOINT_RATE):
            setpoint, world.delaying = plan.setpoint_at(time), plan.is_compared(time)
            setpoint = setpoint._replace(position=setpoint.position + origin)
            firmware.order(setpoint, plan.part_at(time), by_policy and plan.is_compared(time))
            truth.append(now._replace(time=time))
            modes.append(firmware.mode())
            if not abs(now.position).max() < STRAYED:
                break
        now = world.step(firmware.step(now))
        touchdown = max(touchdown, now.impact * (time > plan.CLIMB_TIME))
    places, attitudes = np.array(firmware.places), np.array(firmware.attitudes)
    places[:, :4] -= [began, *origin]
    attitudes[:, 0] -= began
    ending = "crashed" if touchdown > CRASH_SPEED else "landed" if now.position[2] <= 0 else "in the air"
    columns: Any = map(np.array, zip(*truth, strict=True))
    return FlightRecord(Moment(*columns), places, attitudes, modes, ending, touchdown)
