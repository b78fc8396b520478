"""What the autopilot is told, and what it keeps from step to step."""

from airschool.core.arrays import Scalar
from airschool.core.inputs import channel
from airschool.core.vector import ZERO, Vector
from airschool.drones.observers import Observer
from airschool.drones.onboard import DroneRecall
from airschool.sensors.readings import DroneReadings
from airschool.tasks.autopilot.contact import Contact
from airschool.tasks.autopilot.guidance import Reference


class AutopilotReadings(DroneReadings):
    velocity_only: Scalar = channel(
        "",
        "1 to fly by velocity alone; target and position may then be any finite numbers",
        default=0.0,
        replaces=("target", "position"),
    )


class Shaped(AutopilotReadings):
    """Its `target` is the reference, and positions are measured from the vehicle."""

    reference: Reference
    contact: Contact
    losses: Vector | None  # the share of its thrust that each rotor seems to have lost, if one can be spared


class AutopilotRecall(DroneRecall):
    started: Scalar = 0.0
    reference: Reference = Reference()
    acceleration: Vector = ZERO  # of the reference, in the world
    jerk: Vector = ZERO
    contact: Contact = Contact()
    force: Observer = Observer()  # of the velocity, in the world
    torque: Observer = Observer()  # of the body rate
