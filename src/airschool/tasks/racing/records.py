"""What a race keeps track of, and what its racer is told."""

from airschool.core.arrays import Count, Flag, Scalar
from airschool.core.inputs import Readings, channel
from airschool.core.records import Record
from airschool.core.rotation import Quaternion
from airschool.core.vector import ZERO, Vector
from airschool.sensors.readings import BODY_RATE, POSITION, QUATERNION, VELOCITY
from airschool.tasks.drone_task import Flight
from airschool.worlds.layout import Scenery, Sighted


class RaceState(Flight):
    scenery: Scenery
    sighted: Sighted
    launch: Vector  # where it started
    passed: Count  # gates so far, and then 1 more for a stop
    time: Scalar
    leg_time: Scalar  # s since the last pass
    struck: Count  # the place, among `judge.hazards`, of what it has hit in this step; otherwise -1
    touched: Flag  # whether it has hit or missed anything, which in practice does not end the race


class RaceReadings(Readings):
    """A thing that has not been seen yet is given as it is said to be."""

    position: Vector = POSITION
    quaternion: Quaternion = QUATERNION
    velocity: Vector = VELOCITY
    body_rate: Vector = BODY_RATE
    gate_positions: Vector = channel("m", "the centre of each gate", "world")
    gate_quaternions: Quaternion = channel(
        "", "each gate's attitude as w, x, y, z; it is passed along its x axis"
    )
    next_gate: Count = channel("", "how many gates have been passed")
    pole_positions: Vector = channel(
        "m", "the top of each pole; there is no such input without poles", "world"
    )


class RaceRecall(Record):
    """Its lift, over gravity, as it expects it and as it feels it. They differ by its unknown mass."""

    velocity: Vector = ZERO  # a step ago
    expected: Scalar = 0.0
    surplus: Scalar = 0.0  # a slow mean of what it feels less what it expects
