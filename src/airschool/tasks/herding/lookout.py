"""What the herding drone sees, and what it makes of that."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool

from airschool.core.arrays import Scalar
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
from airschool.vehicles.ground_robots import SPEED, Courses, PerRobot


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
