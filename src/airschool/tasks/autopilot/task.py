"""One policy for a whole flight: take-off, points, paths, velocities and landing."""

from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.control import tunings
from airschool.control.controller import Controller
from airschool.core.arrays import Flag, Memory, Scalar
from airschool.core.measure import Measure
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.settings import derived, group, setting
from airschool.core.trees import select
from airschool.core.vector import ZERO, Vector
from airschool.drones import observers, rewards
from airschool.drones.drone import Drone
from airschool.drones.observers import Observer
from airschool.drones.rewards import RewardWeights
from airschool.drones.throw import Throw
from airschool.sensors.readings import Target
from airschool.tasks.autopilot.guidance import Limits, Motion
from airschool.tasks.autopilot.missions import Mission
from airschool.tasks.autopilot.records import AutopilotReadings, AutopilotRecall, Shaped
from airschool.tasks.autopilot.spare_rotors import FEWEST, SpareRotors
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes
from airschool.vehicles.body import Body
from airschool.vehicles.variation import Randomisation

FORCE_BANDWIDTH, TORQUE_BANDWIDTH = 4.0, 10.0  # rad/s, of the two observers
ACCELERATION_SCALE, JERK_SCALE, PUSH_SCALE, LEAD_SCALE = 0.2, 0.05, 0.3, 1.0
SPEED_SCALE = 0.2  # s/m
IDLE = 0.25  # of the rotor speeds in a hover


class AutopilotState(Flight):
    mission: Mission
    reference: Vector  # m: where guidance would have the vehicle now, which is what the reward asks for
    motion: Motion
    failure_time: Scalar  # s at which a motor dies; for most episodes, never
    failing: Vector  # 1 for that motor


class Autopilot(DroneTask):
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
    limits: Limits = group(Limits())
    tilt_limit: float = setting(0.75, "Tilt past which the reward charges steeply.", "rad", gt=0, le=3.1416)
    mission: Literal["any", "hold", "path", "velocity", "far", "takeoff", "land"] = setting(
        "any", "What the episodes ask for."
    )
    dead_motor: float = setting(
        0.2, "Share of the episodes in which a motor dies, with six rotors or more.", ge=0, le=1
    )
    spare_rotors: SpareRotors | None = derived()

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

    def __post_init__(self) -> None:
        vehicle = self.drone.vehicle
        if isinstance(vehicle, str) or isinstance(vehicle.mass, jax.core.Tracer):
            return
        # Off board, a failed motor is the business of the vehicle's own firmware.
        has_spares = vehicle.rotors >= FEWEST and self.drone.control != "offboard"
        self.spare_rotors = SpareRotors.of(vehicle, self.drone.handling) if has_spares else None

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

    # The flight computer.

    def initial_recall(self) -> AutopilotRecall:
        return AutopilotRecall(**vars(super().initial_recall()))

    def filter_readings(self, readings: AutopilotReadings, recall: AutopilotRecall) -> Shaped:
        by_velocity, started = readings.velocity_only > 0.5, recall.started > 0
        pressing = recall.reference.error.z < -0.04
        contact = recall.contact.step(
            readings, by_velocity, started, pressing, recall.force.unexplained.z, self.period
        )
        contact = jax.lax.stop_gradient(contact)
        reference = self.limits.followed(
            recall.reference, readings, by_velocity, started, contact, self.period
        )
        target = Target(
            reference.error,
            reference.motion.velocity,
            recall.acceleration,
            recall.jerk,
            readings.target.heading,
        )
        losses = None
        if self.spare_rotors:
            losses = self.spare_rotors.losses(
                self.drone.vehicle, recall.rotor_speeds, recall.torque.unexplained
            )
        shaped = readings | {
            "position": ZERO,
            "velocity": readings.velocity + reference.slip,
            "target": target,
        }
        return Shaped(**vars(shaped), reference=reference, contact=contact, losses=losses)

    def observation(self, readings: Shaped, recall: AutopilotRecall) -> Observation:
        to_body = readings.quaternion.to_body
        if readings.losses is not None:
            recall = self._as_if_whole(recall, readings.losses)
        push = recall.force.unexplained + self._drag(readings.quaternion, readings.target.velocity)
        return super().observation(readings, recall) | {
            "wanted_acceleration": to_body(recall.acceleration - push) * ACCELERATION_SCALE,
            "target_jerk": to_body(recall.jerk) * JERK_SCALE,
            "push": to_body(push) * PUSH_SCALE,
            "velocity_lead": to_body(recall.force.value - readings.velocity) * (LEAD_SCALE * recall.started),
            "target_velocity": to_body(readings.target.velocity.limit(4.0)) * SPEED_SCALE,
            "torque": recall.torque.unexplained / self.drone.strong_efforts[1:],
        }

    def _as_if_whole(self, recall: AutopilotRecall, losses: Vector) -> AutopilotRecall:
        """Without the part of a failure that the other rotors make up for."""
        vehicle = self.drone.vehicle
        lost = vehicle.torque(vehicle.thrusts(recall.rotor_speeds) * losses) / vehicle.inertia
        torque = recall.torque._replace(unexplained=recall.torque.unexplained + lost)
        return recall | {"rotor_speeds": recall.rotor_speeds * (1 - losses) ** 0.5, "torque": torque}

    def _drag(self, attitude: Quaternion, velocity: Vector) -> Vector:
        """The acceleration that the vehicle's file gives for still air, in the world."""
        vehicle = self.drone.vehicle
        return attitude.to_world(vehicle.drag(attitude.to_body(-velocity))) / vehicle.mass

    def command(self, action: Float[Array, " actions"], readings: Shaped, recall: AutopilotRecall) -> Vector:
        return self.delivered(super().command(action, readings, recall), readings)

    def delivered(self, command: Vector, readings: Shaped) -> Vector:
        """The command as the motors get it: shared out if one has failed, and slowed on the ground."""
        if self.spare_rotors and readings.losses is not None:
            command = self.spare_rotors.shared_out(self.drone.vehicle, command, readings.losses)
        idle = self.drone.command_for(self.drone.handling.hover_speeds * IDLE)
        return idle + (command - idle) * readings.contact.spool

    def remember(self, recall: AutopilotRecall, readings: Shaped, command: Vector) -> AutopilotRecall:
        vehicle, period, landed = self.drone.vehicle, self.period, readings.contact.landed > 0
        flying = recall.started * (1 - recall.contact.landed)
        speeding_up = (readings.reference.motion.velocity - recall.reference.motion.velocity) * flying
        acceleration, jerk = observers.differenced(
            speeding_up, recall.acceleration, recall.jerk, period, self.pace
        )
        pulling = recall if readings.losses is None else self._as_if_whole(recall, readings.losses)
        lift = observers.modelled_acceleration(vehicle, readings.quaternion, pulling.rotor_speeds)
        lift = lift + self._drag(readings.quaternion, readings.velocity)
        turning = vehicle.torque(vehicle.thrusts(recall.rotor_speeds)) / vehicle.inertia
        after = super().remember(recall, readings, command)
        learned = {
            "drift": after.drift,
            "turn": after.turn,
            "force": recall.force.step(readings.velocity, lift, flying, FORCE_BANDWIDTH, 10.0, period),
            "torque": recall.torque.step(
                readings.body_rate, turning, flying, TORQUE_BANDWIDTH, 200.0, period
            ),
        }
        # On the ground, what seems to push the vehicle is the ground.
        forgotten = {"drift": ZERO, "turn": 0.0, "force": Observer(), "torque": Observer()}
        return after | {
            **select(landed, forgotten, learned),
            "started": jnp.ones_like(recall.started),
            "reference": readings.reference,
            "acceleration": acceleration,
            "jerk": jerk,
            "contact": readings.contact,
        }

    def baseline(self) -> Controller:
        return InPolicysPlace(self, self.drone.baseline())


class InPolicysPlace(Controller):
    """A classical controller with the autopilot's guidance and landing detector round it."""

    task: Autopilot
    inner: Controller

    def initial_memory(self) -> tuple[AutopilotRecall, Memory]:
        return self.task.initial_recall(), self.inner.initial_memory()

    def act(
        self, memory: tuple[AutopilotRecall, Memory], readings: AutopilotReadings
    ) -> tuple[tuple[AutopilotRecall, Memory], Vector]:
        recall, inner = memory
        shaped = self.task.filter_readings(readings, recall)
        inner, command = self.inner.act(inner, shaped)
        command = self.task.delivered(command, shaped)
        inner = select(shaped.contact.landed > 0, self.inner.initial_memory(), inner)
        return (self.task.remember(recall, shaped, command), inner), command
