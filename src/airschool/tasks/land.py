"""Come down softly on a pad."""

from typing import Any, ClassVar

import jax.numpy as jnp

from airschool.control.controller import Controller, Prepared
from airschool.control.geometric import Geometric
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.scene import Scene
from airschool.core.settings import group, setting
from airschool.core.trees import any_of
from airschool.core.vector import UP, ZERO, Scalar, Vector, clip
from airschool.sensors.readings import Readings, Target
from airschool.tasks.multirotor import Flight, MultirotorTask, Weights
from airschool.tasks.onboard import Recall
from airschool.tasks.recipes import recipes
from airschool.tasks.throw import Throw
from airschool.vehicles import outlines
from airschool.vehicles.multirotor import MultirotorState


def off_centre(error: Vector) -> Scalar:
    return Vector(error.x, error.y).norm(0.006)


def descent(error: Vector) -> Scalar:
    """The vertical speed of a good approach: down a funnel over the pad, slowing to 0.15 m/s."""
    funnel = jnp.minimum(1.5 * off_centre(error), 1.0)
    return clip(-0.15 - 1.5 * (error.z - funnel), -1.0, 1.0)


def approaching(readings: Readings) -> Readings:
    """What the baseline is told to do: be over the pad, at the speed of a good approach."""
    error = readings.position - readings.target.position
    level_with_us = readings.target.position + UP * error.z
    return readings._replace(target=Target(level_with_us, UP * descent(error)))


class Land(MultirotorTask):
    """Starts 1.5 to 3.5 m above the pad and within 1 m of it on each level axis. The first contact
    ends the episode.

    Success is touching down at under 0.3 m/s, within 10 cm of the pad's centre.
    """

    duration = 8.0
    tolerance = 0.1
    reward = Weights(alive=0.0)
    throw: Throw = group(Throw(tilt=0.5))
    soft_speed: float = setting(0.3, "The fastest touchdown that counts.", "m/s", gt=0, le=10)

    hold: ClassVar[float] = 0.0
    has_ground: ClassVar[bool] = True
    recipes: ClassVar[dict[str, dict[str, Any]]] = recipes(iterations=600, restart=0.05)

    def start(self, random: Random) -> tuple[MultirotorState, None]:
        return MultirotorState(self.throw.draw(random, UP * 2.5), self.handling.hover_speeds), None

    def target(self, state: Flight) -> Target:
        return Target(ZERO)

    def stray_distance(self) -> Scalar:
        return 6.0

    def rewards(self, before: Flight, command: Vector, after: Flight) -> dict[str, Scalar]:
        error, velocity = self.error(after), after.body.velocity
        missed = any_of(self.endings(after))
        sinking = Vector(velocity.z - descent(error)).norm(0.03)
        return super().rewards(before, command, after) | {
            "position": -self.reward.position * off_centre(error),
            # A cost, where other tasks pay: hanging just above the pad must not earn anything.
            "near": self.reward.near * (0.1 / (0.1 + off_centre(error)) - 1),
            "velocity": -self.reward.velocity * (Vector(velocity.x, velocity.y).norm(0.1) + 4 * sinking),
            # More than a whole episode of poor flying costs, so that ending it early does not pay.
            "touchdown": jnp.where(self.at_goal(after), 100.0, jnp.where(missed, -1000.0, 0.0)),
        }

    def endings(self, state: Flight) -> dict[str, Scalar]:
        landed = self.at_goal(state)
        return super().endings(state) | {"landed": landed, "crashed": (state.impact > 0) & ~landed}

    def at_goal(self, state: Flight) -> Scalar:
        return (state.impact > 0) & (state.impact < self.soft_speed) & super().at_goal(state)

    def measures(self, before: Flight, command: Vector, after: Flight) -> dict[str, Measure]:
        speed = jnp.maximum(after.impact, after.body.velocity.norm())
        usual = super().measures(before, command, after)
        return {name: usual[name] for name in ("final_error", "jitter")} | {
            "touchdown_speed": Measure(speed, "m/s")
        }

    def observed(self, readings: Readings, recall: Recall) -> Vector:
        """Adds the level part of the error, which the height would otherwise drown, and the height."""
        x, y, height = readings.position - readings.target.position
        level = readings.quaternion.to_body(Vector(x, y, 0.0))
        return Vector(
            *super().observed(readings, recall),
            *(level / level.norm(0.5) * 1.2),
            jnp.tanh(height),
            readings.velocity.z,
        )

    def scene(self, state: Flight, command: Vector) -> Scene:
        scene = super().scene(state, command)
        return Scene((outlines.pad(self.tolerance), *scene.shapes), extent=scene.extent)

    def baseline(self) -> Controller:
        return Prepared(Geometric(self.rate_loop(), self.period), approaching)
