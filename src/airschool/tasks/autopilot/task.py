"""One policy for a whole flight: take-off, points, paths, velocities and landing."""

from typing import ClassVar, Literal

import jax
import jax.numpy as jnp

from airschool.control import tunings
from airschool.core.arrays import Flag, Scalar
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.settings import group, setting
from airschool.core.trees import select
from airschool.core.vector import ZERO, Vector
from airschool.drones import rewards
from airschool.drones.drone import Drone
from airschool.drones.rewards import RewardWeights
from airschool.drones.throw import Throw
from airschool.sensors.readings import Target
from airschool.tasks.autopilot.computer import IDLE, AutopilotComputer
from airschool.tasks.autopilot.guidance import Motion
from airschool.tasks.autopilot.missions import Mission
from airschool.tasks.autopilot.records import AutopilotReadings
from airschool.tasks.drone_task import Flight
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes
from airschool.vehicles.body import Body
from airschool.vehicles.variation import Randomisation


class AutopilotState(Flight):
    mission: Mission
    reference: Vector  # m: where guidance would have the vehicle now, which is what the reward asks for
    motion: Motion
    failure_time: Scalar  # s at which a motor dies; for most episodes, never
    failing: Vector  # 1 for that motor


class Autopilot(AutopilotComputer):
    """Each episode asks for one of six things: to take over and hold a point, follow a path, fly by
    velocity, go to a far point, take off, or land. All ask for a heading.

    Success is being within 10 cm for the whole last second, on the heading and calm. A flight by velocity
    must be under 0.1 m/s by then, and a landing must be idling.
    """

    duration = 10.0
    tolerance = 0.1
    heading_tolerance = 0.0873
    heading_cost = 0.5
    reward = RewardWeights(alive=4.0, position=2.0, near=0.3, tilt=0.0, spin=0.13, velocity=0.16, jitter=0.12)
    drone = Drone(
        ground=True,
        randomise=Randomisation(mass=0.12, inertia=0.3, lag=0.4, thrust=0.05, centre_of_mass=0.02),
        real_gains=tunings.AUTOPILOT,
    )
    throw: Throw = group(Throw(position=0.5, velocity=1.0, tilt=0.6))
    tilt_limit: float = setting(0.75, "Tilt past which the reward charges steeply.", "rad", gt=0, le=3.1416)
    mission: Literal["any", "hold", "path", "velocity", "far", "takeoff", "land"] = setting(
        "any", "What the episodes ask for."
    )
    dead_motor: float = setting(
        0.2, "Share of the episodes in which a motor dies, with six rotors or more.", ge=0, le=1
    )

    hand_made: ClassVar[tuple[str, ...]] = (
        *AutopilotComputer.hand_made,
        "wanted_acceleration",
        "target_jerk",
        "push",
        "velocity_lead",
        "torque",
    )
    recipes: ClassVar[Recipes] = drone_recipes(
        iterations=1200, quick_compile=True, window=100, restart=0.2, learning_rate=0.012, slope_limit=10.0
    )
    # A policy rocks at the edge of what it was trained on, so it practises past what is promised.
    recipes["bptt"] |= {
        "practice.imperfections.spare_delay": 0.05,
        "practice.imperfections.spare_lag": 0.14,
        "practice.imperfections.sag": (0.0, 0.25),
        "practice.dead_motor": 0.08,
    }

    def __check_init__(self) -> None:
        self._require_ground()

    # The world.

    def reset(self, random: Random) -> AutopilotState:
        mission, rotors = Mission.drawn(random, self.mission), self.drone.vehicle.rotors
        # Most hand-overs are gentle, and a few are not.
        thrown, force = self.throw.draw(random, ZERO), random.uniform() ** 2
        body = Body(
            position=mission.start + thrown.position * (force * jnp.logical_not(mission.is_a("land"))),
            quaternion=thrown.quaternion,
            velocity=mission.target().velocity + thrown.velocity * force,
            body_rate=thrown.body_rate * force,
        )
        standing = mission.is_a("takeoff")
        body = select(standing, Body(quaternion=thrown.quaternion.levelled()), body)
        speeds = select(standing, self.drone.stopped, self.drone.handling.hover_speeds)
        fails, motor = bool(self.spare_rotors) & (random.uniform() < self.dead_motor), random.integer(rotors)
        return AutopilotState(
            drone=self.drone.reset(random, body, speeds, speeds),
            mission=mission,
            reference=body.position,
            motion=Motion(body.velocity),
            failure_time=jnp.where(fails & ~mission.is_a("land"), random.uniform(1.0, 3.0), 1e9),
            failing=Vector(*(1.0 * (motor == index) for index in range(rotors))),
        )

    def step(self, state: AutopilotState, command: Vector, random: Random) -> AutopilotState:
        mission, reference, motion = jax.lax.stop_gradient((state.mission, state.reference, state.motion))
        vehicle, target = self.drone.flown(state.drone), mission.target()
        if self.spare_rotors:
            kept = 1 - state.failing * self._has_failed(state)
            vehicle = vehicle.replace(thrust_scale=vehicle.thrust_scale * kept)
        gap = select(mission.is_a("velocity"), ZERO, target.position - reference)
        motion = self.limits.steered(
            motion, gap, target.velocity, reference.z, mission.is_a("land"), self.period
        )
        speeding_up = (ZERO if target.acceleration is None else target.acceleration) * self.period
        return state | {
            "drone": self.drone.step(state.drone, command, random, vehicle=vehicle),
            "mission": mission.later(self.period),
            "reference": reference + (motion.velocity + speeding_up * 0.5) * self.period,
            "motion": motion,
        }

    def target(self, state: AutopilotState) -> Target:
        return jax.lax.stop_gradient(state.mission).target()

    def sense(self, state: AutopilotState, random: Random) -> AutopilotReadings:
        readings = super().sense(state, random)
        return AutopilotReadings(**vars(readings), velocity_only=1.0 * state.mission.is_a("velocity"))

    def _has_failed(self, state: AutopilotState) -> Flag:
        return state.mission.time > state.failure_time

    # The judge.

    def stray_distance(self) -> Scalar:
        return 20.0

    def rewards(self, before: AutopilotState, command: Vector, after: AutopilotState) -> dict[str, Scalar]:
        reference, velocity = jax.lax.stop_gradient((after.reference, after.motion.velocity))
        terms = self.steady_rewards(before, command, after, Target(reference, velocity))
        by_position = jnp.logical_not(after.mission.is_a("velocity"))
        whole = jnp.logical_not(self._has_failed(after))
        return terms | {
            "position": terms["position"] * by_position,
            "near": terms["near"] * by_position,
            "yaw": terms["yaw"] * whole,
            "heading": self.heading_reward(after) * whole,
            "steep": rewards.steepness(after.body, self.tilt_limit),
        }

    def at_goal(self, state: AutopilotState) -> Flag:
        mission = state.mission
        near = self.error(state).norm() <= self.tolerance
        there = jnp.where(mission.is_a("velocity"), state.body.velocity.norm() < 0.1, near)
        idling = state.drone.rotor_speeds.mean() < 2 * IDLE * self.drone.handling.hover_speeds.mean()
        # With a rotor gone, a hexacopter has no torque to spare for its heading.
        facing = self.on_heading(state) | self._has_failed(state)
        return there & jnp.where(mission.is_a("land"), idling, facing & self.is_calm(state))

    def measures(self, before: AutopilotState, command: Vector, after: AutopilotState) -> dict[str, Measure]:
        usual = super().measures(before, command, after)
        tilt = Measure(rewards.tilt(after.body), "rad", "max", counts=after.mission.time > 0.3)
        del usual["mean_error"]
        return usual | {"most_tilt": tilt}
