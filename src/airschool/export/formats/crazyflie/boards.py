"""The Crazyflie's boards, and which of them a policy was trained for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from airschool.core import tables
from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.export.flightworthy import QUADROTOR_X, onboard_task
from airschool.export.step import Step
from airschool.tasks.adaptive.adapt import Ranges
from airschool.tasks.adaptive.adapt_any import AdaptAny
from airschool.tasks.drone_task import DroneTask
from airschool.vehicles import catalogue
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor

MASSES = 0.02, 0.06  # kg: every Crazyflie 2.x, with room for decks
THRUST_ERROR = 0.15  # the share by which a policy's full thrust may differ from its board's


class Board(NamedTuple):
    """The numbers are those of the firmware's platform defaults."""

    name: str
    condition: str  # for the preprocessor
    defconfig: str
    setting: str  # what the README says to add to the configuration
    arms: tuple[float, float]  # m
    thrusts: tuple[float, float]  # N: the least and the most that its limit for a motor can be
    preset: str
    thrust: float  # N: that limit by default
    changes: tuple[tuple[str, float], ...] = ()  # to that preset

    @property
    def brushless(self) -> bool:
        return self is BRUSHLESS

    def vehicle(self) -> Multirotor:
        table = tables.read_toml(catalogue.find(self.preset)) | dict(self.changes)
        table["motor.thrust"] = [0.0, 0.0, self.thrust]
        return MultirotorFile.parse(tables.nest(table), self.preset).build()


BRUSHED = Board(
    name="a brushed Crazyflie 2.x with standard motors",
    condition="defined(CONFIG_CRAZYFLIE_21_PLUS) || defined(CONFIG_CRAZYFLIE_LEGACY_PROPELLERS)",
    defconfig="cf2_defconfig",
    setting="none, or `CONFIG_CRAZYFLIE_LEGACY_PROPELLERS=y` for the propellers from before the 2.1+",
    arms=(0.035, 0.048),
    thrusts=(0.12, 0.12),
    preset="crazyflie",
    thrust=0.12,
)
UPGRADED = BRUSHED._replace(
    name="a brushed Crazyflie 2.x with the thrust upgrade kit",
    condition="defined(CONFIG_CRAZYFLIE_THRUST_UPGRADE_KIT)",
    setting="`CONFIG_CRAZYFLIE_THRUST_UPGRADE_KIT=y`",
    thrusts=(0.18, 0.18),
    thrust=0.18,
    changes=(("mass", 0.0325), ("motor.torque_per_thrust", 0.005165)),
)
BRUSHLESS = Board(
    name="a Crazyflie 2.1 Brushless",
    condition="defined(CONFIG_PLATFORM_CF21BL)",
    defconfig="cf21bl_defconfig",
    setting="none for 0.2 N a motor; otherwise `CONFIG_THRUST_BAT_COMPENSATION_MAX_THRUST=`, in mN",
    arms=(0.048, 0.06),
    thrusts=(0.15, 0.25),
    preset="crazyflie-brushless",
    thrust=0.2,
)
BOARDS = BRUSHED, UPGRADED, BRUSHLESS


def boards_for(step: Step) -> list[tuple[Board, Multirotor]]:
    """The boards that the policy was trained for, each with its vehicle. Raises if there are none."""
    task = drone_task(step)
    vehicle = task.drone.vehicle
    if isinstance(task, AdaptAny):
        masses, lifts = task.designs.mass, task.designs.thrust_to_weight
        trained = "{:g} to {:g} kg, with a thrust to weight of {:g} to {:g}".format(*masses, *lifts)
        found = [
            (board, each)
            for board, each in ((board, board.vehicle()) for board in BOARDS)
            if _within(each.mass, masses) and _within(Handling.of(each).thrust_to_weight, lifts)
        ]
    else:
        thrust, varied = sum(vehicle.thrust_curve), task.drone.randomise
        # `adapt` is trained on a wide range of thrusts, so it need not be so near.
        thrust_error = max(THRUST_ERROR, varied.range) if isinstance(varied, Ranges) else THRUST_ERROR
        trained = f"{vehicle.mass:g} kg, with arms of {vehicle.arm:.3g} m and {thrust:.3g} N for each motor"
        found = [
            (board, vehicle)
            for board in BOARDS
            if _within(vehicle.mass, MASSES)
            and _within(vehicle.arm, board.arms)
            and _within(thrust, board.thrusts, thrust_error)
        ]
    if not found:
        raise InputError(
            f"The policy was trained for a vehicle of {trained}, which is no Crazyflie. A brushed one has "
            "arms of 0.046 m, and its firmware gives 0.12 N, or 0.18 N with the thrust upgrade kit. A "
            "Brushless has 0.05 m and 0.15 to 0.25 N. Correct the vehicle file, train with --vehicle "
            "crazyflie or crazyflie-brushless, or train adapt-any."
        )
    return found


def drone_task(step: Step) -> DroneTask:
    """Refuses a policy that cannot be wired to the firmware."""
    task = onboard_task(step, "a Crazyflie's firmware")
    vehicle = task.drone.vehicle
    if vehicle.layout() != QUADROTOR_X:
        raise InputError(
            "The policy's rotors are not a Crazyflie's: front right (anticlockwise), rear right, rear left "
            "and front left. Train with --vehicle crazyflie."
        )
    if step.fallback.size != vehicle.rotors or not math.isclose(task.period, round(task.period, 3)):
        raise InputError(
            f"The policy gives {step.fallback.size} numbers every {task.period:g} s, and a Crazyflie takes "
            "four rotor speeds at whole milliseconds. Export it with --format c."
        )
    return task


def _within(value: Scalar, span: Sequence[float], error: float = 0.0) -> bool:
    return span[0] * (1 - error) <= float(value) <= span[1] * (1 + error)
