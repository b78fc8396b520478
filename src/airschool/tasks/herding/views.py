"""The two ways in which the herding game is described to a network."""

import jax
import jax.numpy as jnp
from jax import Array

from airschool.core.arrays import Scalar
from airschool.core.observation import Observation
from airschool.core.trees import select
from airschool.core.vector import Vector
from airschool.tasks.herding.arena import SIDE, TOUCH_TICKS
from airschool.tasks.herding.lookout import Belief, Outlook, Sight
from airschool.vehicles.ground_robots import CYCLE, LEG, Courses, PerRobot

FORESEEN, PLAIN = 16, 12  # numbers for each robot
OFFSET_SCALE, GAIN_SCALE = 0.15, 0.4  # 1/m
WAIT_SCALE = 0.5  # 1/s
SOON, STALE = 4.0, 40.0  # s, to a touch and since a sighting
EDGE, POLE = 2.0, 1.25  # m, the distances at which each begins to matter


def foreseen(belief: Belief, sight: Sight, duration: float) -> Observation:
    """Each robot with the predicted effect of each touch on it."""
    outlook, drone = Outlook.of(belief, sight), sight.drone
    # Each robot as it will be when a touch on it could take effect.
    then, to_reversal = outlook.robots.later(outlook.arrival, outlook.to_reversal)
    centre = then.centre(to_reversal)
    reach = abs(then.heading) * (LEG / 2)
    to_wrong_edge = jnp.minimum(SIDE / 2 - abs(centre.x - SIDE / 2) - reach.x, centre.y - reach.y)

    def gain_from(touched: Courses) -> PerRobot:
        return (touched.centre(to_reversal).y - centre.y) * GAIN_SCALE

    each = Observation(
        there=1.0,
        offset=(outlook.robots.position - drone.position) * OFFSET_SCALE,
        soon=jnp.exp(1 - outlook.arrival / SOON) * 2 - 1,
        shuttle_centre=_centred(centre, SIDE),
        y=_centred(then.position.y, SIDE),
        heading=then.heading,
        to_reversal=_centred(jnp.asarray(to_reversal), CYCLE),
        gain_from_front=gain_from(then.reversed()),
        gain_from_top=gain_from(then.tapped()),
        near_wrong_edge=2 * jnp.exp(-jnp.maximum(to_wrong_edge, 0.0) / EDGE),
        turning=then.wait * WAIT_SCALE,
        near_pole=2 * jnp.maximum(POLE - outlook.pole, 0.0),
        unseen=jnp.tanh(belief.age / STALE) * 2,
    )
    return _joined(each, belief, sight, outlook.to_reversal, duration)


def plain(belief: Belief, sight: Sight, duration: float) -> Observation:
    """Each robot as it is now, with nothing predicted."""
    robots, drone = belief.robots, sight.drone
    to_pole = robots.position * 0 + SIDE
    for pole in zip(*map(jnp.unstack, sight.poles), strict=True):
        apart = Vector(*pole) - robots.position
        to_pole = select(apart.dot(apart) < to_pole.dot(to_pole), apart, to_pole)
    each = Observation(
        there=1.0,
        position=_centred(robots.position, SIDE),
        offset=(robots.position - drone.position) * OFFSET_SCALE,
        heading=robots.heading,
        turning=robots.wait * WAIT_SCALE,
        touched=1.0 * (drone.touching > 0) * (jnp.arange(len(belief.there)) == drone.robot),
        nearest_pole=to_pole.limit(2 * POLE) / POLE,
        unseen=jnp.tanh(belief.age / STALE) * 2,
    )
    return _joined(each, belief, sight, sight.to_reversal, duration)


def _joined(
    each: Observation, belief: Belief, sight: Sight, to_reversal: Scalar, duration: float
) -> Observation:
    """A row for each robot, whose first number says whether it is there; then six more numbers."""
    drone = sight.drone
    there = jnp.float32(belief.there)
    return Observation(
        robots=jnp.stack([column * there for column in jax.tree.leaves(each)], axis=-1),
        drone_position=_centred(drone.position, SIDE),
        to_reversal=to_reversal * (2 / CYCLE) - 1,
        time_left=1 - 2 * sight.time / duration,
        touching=drone.touching / TOUCH_TICKS,
        strikes=1.0 * drone.strikes,
    )


def _centred[Scaled: (Vector, Array)](value: Scaled, span: float) -> Scaled:
    """From between 0 and `span` to between -1.5 and 1.5."""
    return value * (3 / span) - 1.5
