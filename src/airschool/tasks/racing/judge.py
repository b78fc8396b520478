"""The rules of a race: when a gate is passed, what is hit, and how near a step came to either failure."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from airschool.core.arrays import Flag
from airschool.core.trees import select
from airschool.core.vector import Vector
from airschool.tasks.racing.features import FAR, ahead
from airschool.tasks.racing.records import RaceState
from airschool.worlds.course import RaceCourse
from airschool.worlds.obstacles import Hull, least, nearest_on_step, picked

STOPPED = 0.5  # m/s
STOP_RADIUS = 0.3  # m, on a course that has no `radius`
PAD = 0.02  # m from its launch, within which it may touch the floor
DEPTH = 0.01  # m by which it should be through a gate before it turns back


class Verdict(NamedTuple):
    """On one step."""

    passes: Flag
    missed: Flag  # whether a lenient pass would not have counted
    struck: Int[Array, ""]  # a place among `hazards`, or -1
    clearances: Float[Array, " hazards"]  # m
    margins: Float[Array, " margins"]  # m by which it makes a pass or a stop


def hazards(course: RaceCourse) -> list[str]:
    gates = [f"hit_gate_{number}" for number in range(1, len(course.gate) + 1)] if course.square else []
    return [
        "hit_floor",
        "left_bounds",
        *gates,
        *(f"hit_pole_{number}" for number in range(1, len(course.pole) + 1)),
    ]


def judged(
    course: RaceCourse, size: tuple[float, float, float], before: RaceState, after: RaceState, lenient: bool
) -> Verdict:
    """`after.passed` need not be right yet. A `lenient` judge lets a near miss count as a pass."""
    start, end = before.body.position, after.body.position
    # Along the path, a clearance changes only because the steps happen to fall where they do.
    step, shift = jax.lax.stop_gradient(end - start), end - jax.lax.stop_gradient(end)
    across = end - step * (step.dot(shift) / (step.dot(step) + 1e-4))
    hull = Hull.of(across, after.body.quaternion, size)
    low, high = (Vector(*corner) for corner in course.bounds)
    on_pad = PAD - abs((end - before.launch)[:2]).max()
    clearances = [
        3 * jnp.maximum(end.z - low.z, on_pad),
        jnp.minimum((high - end).min(), (end - low)[:2].min()),
    ]
    missed: Flag
    target = ahead(course, before.scenery.gates, before.passed)
    if frame := course.square:
        gates = before.scenery.gates
        # Practice saves time by looking only at the nearest frame.
        weights = least(gates.distance(end, frame)) if lenient else jnp.ones(len(course.gate))
        near = picked(gates, weights) if lenient else gates
        # A step that is longer than the hull could jump through a bar, so it is judged where it crosses.
        behind, beyond = jax.lax.stop_gradient((near.local(start).x, near.local(end).x))
        jumps = (behind * beyond < 0) & (abs(behind - beyond) > size[0])
        back = jnp.where(jumps, beyond / (beyond - behind + 1e-9), 0.0)
        centre = across.map(lambda part, moved: part - moved * back, step)
        # A race ends halfway through its last gate, so there the gradient would only ever say to hang back.
        final = (before.passed == course.length - 1) & (course.stop is None)
        if lenient:
            normal, at_line = target.quaternion.axes()[0], final * weights[(course.length - 1) % len(weights)]
            centre -= normal * (normal.dot(centre - jax.lax.stop_gradient(centre)) * at_line)
        clearances.append(near.clearance(hull._replace(centre=centre), frame) + FAR * (1 - weights))
        forwards, _, off_centre = target.crossing(start, end)
        passes = forwards & (off_centre < (frame.outside * 0.9 if lenient else frame.opening / 2))
        missed = passes & (off_centre >= frame.opening / 2)
        margin = jnp.where(
            passes, frame.opening / 2 - jnp.where(final, size[0] / 2, size[2]) - off_centre, FAR
        )
        # It may turn back in the gate that it has just passed, or be about to turn short of the next.
        last = ahead(course, gates, before.passed - 1)
        nearer = (before.passed > 0) & ((last.position - end).norm() < (target.position - end).norm())
        nearest = select(nearer, last, target)
        depth, facing = nearest.local(end), nearest.quaternion.axes()[0]
        turns = (before.body.velocity.dot(facing) > 0) & (after.body.velocity.dot(facing) <= 0)
        margins = [margin, jnp.where(turns & (abs(depth).max() < frame.opening / 2), depth.x - DEPTH, FAR)]
    else:
        assert course.radius
        closest, share = nearest_on_step(start, end, target.position - start)
        distance = (closest - target.position).norm(1e-3)
        passes = (share < 1) & (distance < course.radius * (5 if lenient else 1))
        missed = passes & (distance >= course.radius)
        margins = [jnp.where(passes, course.radius - distance, FAR)]
    if course.pole:
        weights = least((before.scenery.poles.top - end)[:2].norm() - before.scenery.poles.radius)
        pole = picked(before.scenery.poles, weights)
        closest, _ = nearest_on_step(across - step, across, (pole.top - start)[:2])
        clearances.append(pole.clearance(hull._replace(centre=closest)) + FAR * (1 - weights))
    if course.stop:
        stopping, radius = before.passed >= course.length, course.radius or STOP_RADIUS
        stopped = ((end - Vector(*course.stop)).norm() < radius) & (after.body.velocity.norm() < STOPPED)
        passes, missed = jnp.where(stopping, stopped, passes), missed & jnp.logical_not(stopping)
        margins = [jnp.where(stopping, FAR, margin) for margin in margins]
    each = jnp.hstack(clearances)
    struck = jnp.where(each.min() <= 0, jnp.argmin(each), -1)
    return Verdict(passes, missed, struck, each, jnp.stack(margins))
