"""What a racer's policy sees. All of it is worked out from the readings and the course as it is written."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from airschool.core.arrays import Count, Scalar
from airschool.core.observation import Observation
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, Vector
from airschool.tasks.racing.records import RaceReadings
from airschool.worlds.course import RaceCourse
from airschool.worlds.layout import Arrangement
from airschool.worlds.obstacles import Gates, least, picked

SOON = 0.15  # s
FAR = 1e3  # m, which puts a thing out of consideration


def gate_weights(course: RaceCourse, passed: Count) -> Float[Array, " gates"]:
    """They pick the gate that follows this many passes. Past the end there is none."""
    return 1.0 * (np.arange(len(course.gate)) == passed % len(course.gate)) * (passed < course.length)


def ahead(course: RaceCourse, gates: Gates, passed: Count) -> Gates:
    """The gate that follows this many passes. Past the end it is the stop, or else the last gate."""
    gate = picked(gates, gate_weights(course, jnp.clip(passed, 0, course.length - 1)))
    if not course.stop:
        return gate
    beyond = 1.0 * (passed >= course.length)
    return gate._replace(position=gate.position + (Vector(*course.stop) - gate.position) * beyond)


def next_gate(course: RaceCourse, readings: RaceReadings) -> Gates:
    return ahead(course, Gates(readings.gate_positions, readings.gate_quaternions), readings.next_gate)


def usual_leg(course: RaceCourse) -> float:
    if course.shuffle:
        return float(np.mean(course.shuffle.area)) * 1.3
    return float(np.linalg.norm(np.diff(course.points, axis=0), axis=1).mean())


def of_motion(readings: RaceReadings, view: Quaternion | None, speed: Scalar) -> Observation:
    """`view` is the frame in which vectors are given; none for the body's."""
    attitude = readings.quaternion
    if view is None:
        velocity, tilt = attitude.to_body(readings.velocity), attitude.vertical()
    else:
        velocity, tilt = view.to_body(readings.velocity), view.to_body(attitude.axes()[2])
    forward = attitude.axes()[0]
    return Observation(
        velocity=velocity / speed * 2,
        tilt=tilt * Vector(1.5, 1.5, 2.0) - UP * 1.3,
        heading=Vector(forward.x - 0.7, forward.y),
        body_rate=readings.body_rate * 0.25,
    )


def of_gates(course: RaceCourse, readings: RaceReadings, view: Quaternion) -> dict[str, Vector]:
    """The next gate from near and from far, and the one after it."""
    gates, leg = Gates(readings.gate_positions, readings.gate_quaternions), usual_leg(course)
    first, second = (ahead(course, gates, readings.next_gate + more) for more in (0, 1))
    to_gate = view.to_body(first.position - readings.position)
    seen = {"near_gate": (to_gate * (4 / leg)).map(jnp.tanh)}
    if course.shuffle or course.radius:
        seen |= {
            "gate": to_gate * (1.5 / leg),
            "onward": view.to_body(second.position - first.position) * (1.5 / leg),
        }
    if course.shuffle:
        seen["onward_facing"] = view.to_body(second.quaternion.axes()[0])[:2]
        seen["facing"] = view.to_body(first.quaternion.axes()[0])
    return seen


def of_known_course(course: RaceCourse, readings: RaceReadings) -> dict[str, Vector | Array]:
    """Where it is in the course, and how far each thing is from where it was said to be."""
    points, written = np.array(course.points), Arrangement.written(course)
    middle, half = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0) / 2
    seen: dict[str, Vector | Array] = {
        "place": (readings.position - Vector(*middle.tolist()))
        / Vector(*np.maximum(half, usual_leg(course) / 5).tolist()),
        "leg": 2 * gate_weights(course, readings.next_gate) - 2 / len(course.gate),
    }
    if course.stop:
        seen["stopping"] = Vector(*(1.0 * (readings.next_gate == course.length - back) for back in (0, 1)))
    if most := max(course.scatter.gate):
        seen["gate_shifts"] = (readings.gate_positions - written.gates) * (0.6 / most)
        shift = picked(
            abs(readings.gate_positions - written.gates).max(), gate_weights(course, readings.next_gate)
        )
        seen["sighted"] = Vector(1.0 * (shift > 1e-5) - 0.5)
    if most := course.scatter.gate_turn[2]:
        facing = readings.gate_quaternions.axes()[0]
        seen["gate_turns"] = (facing.y * np.cos(written.turns.z) - facing.x * np.sin(written.turns.z)) * (
            0.8 / most
        )
    if course.pole and (most := max(course.scatter.pole[:2])):
        seen["pole_shifts"] = (readings.pole_positions - written.poles.top)[:2] * (0.6 / most)
    return seen


def of_surroundings(course: RaceCourse, readings: RaceReadings, view: Quaternion) -> dict[str, Vector]:
    """In a course that is new each time: the other gate and the two poles that it is about to be nearest."""
    gates, unit = Gates(readings.gate_positions, readings.gate_quaternions), usual_leg(course) / 3
    position, soon = readings.position, readings.position + readings.velocity * SOON
    velocity = view.to_body(readings.velocity)[:2]
    to_gate = view.to_body(next_gate(course, readings).position - position)[:2]

    def closeness(offset: Vector) -> Scalar:
        return (1 + offset.dot(offset) / unit**2) ** -1.5

    def in_the_way(offset: Vector, way: Vector, width: float) -> Vector:
        """A push to the side on which it would pass something, if that is near this way ahead."""
        length = way.norm(0.2 * unit)
        along, aside = offset.dot(way) / length, (offset.x * way.y - offset.y * way.x) / length
        strength = jnp.tanh(aside / (0.15 * width)) / (1 + (aside / width) ** 2) ** 2
        strength *= jnp.clip(along / width + 0.5, 0.0, 1.0) / (1 + (along / length) ** 4)
        return Vector(-way.y, way.x) * (2 * strength / length)

    other = picked(
        gates, least((gates.position - soon).norm() + FAR * gate_weights(course, readings.next_gate))
    )
    offset, within = view.to_body(other.position - position), other.local(position)
    x, y, _ = view.to_body(other.quaternion.axes()[0])
    # Each of these is the same whichever way the gate faces.
    side = jnp.tanh(within.x / (0.15 * unit))
    shape = Vector(*offset * (3 / unit), 2.0, 2 * side * x, 2 * side * y, 2 * (x * x - y * y), 4 * x * y)
    seen = {
        "other_gate": shape * closeness(offset),
        "gate_in_the_way": Vector(
            *in_the_way(offset[:2], to_gate, 0.8 * unit),
            *in_the_way(offset[:2], velocity * (3 * SOON), 0.8 * unit),
        ),
        "progress": Vector(
            *(1.0 * (readings.next_gate == place) for place in (0, course.length - 1)),
            jnp.tanh(position.z / unit),
        ),
    }
    distances = (readings.pole_positions - soon)[:2].norm() if course.pole else jnp.zeros(0)
    for rank in range(min(2, len(course.pole))):
        weights = least(distances)
        offset = view.to_body(picked(readings.pole_positions, weights) - position)[:2]
        seen[f"pole_{rank + 1}"] = Vector(
            *Vector(*offset * (4 / unit), 2.0) * closeness(offset),
            *in_the_way(offset, velocity * (3 * SOON), 0.4 * unit),
        )
        distances = distances + FAR * weights
    return seen
