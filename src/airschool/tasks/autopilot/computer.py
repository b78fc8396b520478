"""The autopilot's flight computer: all that goes round its network, and into an export."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.control.controller import Controller
from airschool.core.arrays import Memory
from airschool.core.observation import Observation
from airschool.core.rotation import Quaternion
from airschool.core.settings import derived, group
from airschool.core.trees import select
from airschool.core.vector import ZERO, Vector
from airschool.drones import observers
from airschool.drones.observers import Observer
from airschool.sensors.readings import Target
from airschool.tasks.autopilot.guidance import Limits
from airschool.tasks.autopilot.records import AutopilotReadings, AutopilotRecall, Shaped
from airschool.tasks.autopilot.spare_rotors import FEWEST, SpareRotors
from airschool.tasks.drone_task import DroneTask

FORCE_BANDWIDTH, TORQUE_BANDWIDTH = 4.0, 10.0  # rad/s, of the two observers
ACCELERATION_SCALE, JERK_SCALE, PUSH_SCALE, LEAD_SCALE = 0.2, 0.05, 0.3, 1.0
SPEED_SCALE = 0.2  # s/m
IDLE = 0.25  # of the rotor speeds in a hover


class AutopilotComputer(DroneTask):
    """The on-board hooks. `Autopilot` adds the world and the judge."""

    limits: Limits = group(Limits())
    spare_rotors: SpareRotors | None = derived()

    def __post_init__(self) -> None:
        vehicle = self.drone.vehicle
        if isinstance(vehicle, str) or isinstance(vehicle.mass, jax.core.Tracer):
            return
        # Off board, a failed motor is the business of the vehicle's own firmware.
        has_spares = vehicle.rotors >= FEWEST and self.drone.control != "offboard"
        self.spare_rotors = SpareRotors.of(vehicle, self.drone.handling) if has_spares else None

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

    task: AutopilotComputer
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
