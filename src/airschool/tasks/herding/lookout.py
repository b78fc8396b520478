"""What the herding drone sees, and what it makes of that."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool

from airschool.core.arrays import Scalar
from airschool.core.observation import Observation
from airschool.core.trees import select
from airschool.core.vector import Vector
from airschool.tasks.herding.arena import (
    CIRCLE,
    DRONE_SPEED,
    FRONT,
    SIDE,
    TICK,
    TOUCH_TICKS,
    Game,
    HerdingDrone,
)
from airschool.vehicles.ground_robots import CYCLE, LEG, SPEED, Courses, PerRobot

FEATURES = 16  # for each robot
OFFSET_SCALE, GAIN_SCALE = 0.15, 0.4  # 1/m
WAIT_SCALE = 0.5  # 1/s
SOON, STALE = 4.0, 40.0  # s, to a touch and since a sighting
EDGE, POLE = 2.0, 1.25  # m, the distances at which each begins to matter

Scaled = TypeVar("Scaled", Vector, Array)


class Sight(NamedTuple):
    """The readings. Robots out of view are all zeros, and poles out of view are far away."""

    robots: Courses
    gone: Bool[Array, " robots"]
    seen: Bool[Array, " robots"]
    poles: Vector
    drone: HerdingDrone
    time: Scalar
    to_reversal: Scalar
    view: Scalar

    @staticmethod
    def of(game: Game, targets: int, view: Scalar) -> Sight:
        robots, seen = game.robots, (game.robots.position - game.drone.position).norm() <= view
        courses = jax.tree.map(lambda parts: parts[:targets], robots).courses()
        return Sight(
            jax.tree.map(lambda parts: jnp.where(seen[:targets], parts, 0.0), courses),
            ((game.scores != 0) & seen)[:targets],
            seen[:targets],
            robots.position.map(lambda parts: jnp.where(seen, parts, -1e3)[targets:]),
            game.drone,
            game.ticks * TICK,
            game.to_reversal,
            view,
        )


class Belief(NamedTuple):
    """Each robot as last seen, carried forward by dead reckoning."""

    robots: Courses
    # False once it has been seen to leave, or was not where it should have been.
    there: Bool[Array, " robots"]
    age: PerRobot | float  # s since it was seen

    @staticmethod
    def empty(targets: int) -> Belief:
        nothing = jnp.zeros(targets)
        return Belief(
            Courses(Vector(nothing, nothing), Vector(nothing, nothing), nothing), nothing > 0, nothing
        )

    def given(self, sight: Sight) -> Belief:
        missing = (self.robots.position - sight.drone.position).norm() < sight.view / 3
        return select(
            sight.seen, Belief(sight.robots, ~sight.gone, 0.0), self._replace(there=self.there & ~missing)
        )

    def later(self, seconds: float, sight: Sight) -> Belief:
        robots, _ = self.robots.later(seconds, sight.to_reversal)
        return Belief(
            robots._replace(position=robots.position.clip(0.0, SIDE)), self.there, self.age + seconds
        )


class Awareness(NamedTuple):
    """What is seen now, and the belief that has taken it in."""

    sight: Sight
    belief: Belief


class Outlook(NamedTuple):
    """The robots at the moment that the drone is next free, with the effect of any touch under way."""

    robots: Courses
    to_reversal: Scalar
    arrival: PerRobot  # s from then until a touch on each could take effect
    pole: PerRobot  # m from each to the nearest pole, during that touch

    @staticmethod
    def of(belief: Belief, sight: Sight) -> Outlook:
        drone = sight.drone
        robots, to_reversal = belief.robots.later(drone.touching * TICK, sight.to_reversal)
        touched = (drone.touching > 0) & (jnp.arange(len(belief.there)) == drone.robot)
        bumped = select(robots.wait > 0, robots, robots.reversed())
        robots = select(touched, select(drone.kind == FRONT, bumped, robots.tapped()), robots)
        travel = jnp.where(touched, 0.0, (robots.position - drone.position).norm() / DRONE_SPEED)
        arrival, nearest = travel + TOUCH_TICKS * TICK, jnp.full_like(travel, SIDE)
        for seconds in travel + 0.5, arrival:
            place = robots.run(seconds).position
            for x, y in zip(*map(jnp.unstack, sight.poles), strict=True):
                pole = Vector(x, y) + Vector(y - SIDE / 2, SIDE / 2 - x).outer(seconds * (SPEED / CIRCLE))
                nearest = jnp.minimum(nearest, (place - pole).norm())
        return Outlook(robots, to_reversal, arrival, nearest)


def described(belief: Belief, sight: Sight, duration: float) -> Observation:
    """`FEATURES` numbers for each robot, the first of which says whether it is there; then six more."""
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
    there = jnp.float32(belief.there)
    return Observation(
        robots=jnp.stack([column * there for column in jax.tree.leaves(each)], axis=-1),
        drone_position=_centred(drone.position, SIDE),
        to_reversal=outlook.to_reversal * (2 / CYCLE) - 1,
        time_left=1 - 2 * sight.time / duration,
        touching=drone.touching / TOUCH_TICKS,
        strikes=1.0 * drone.strikes,
    )


def _centred(value: Scaled, span: float) -> Scaled:
    """From between 0 and `span` to between -1.5 and 1.5."""
    return value * (3 / span) - 1.5
