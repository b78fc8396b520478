"""Berthelot's airliner take-off (2020), exactly as published, so that results compare with his.

Its physics is wrong in several ways, which docs/takeoff.md lists. Use `takeoff` for anything else.
"""

import dataclasses
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from airschool.control.controller import Controller
from airschool.core.actions import Discrete
from airschool.core.arrays import Count, Flag, Recall, Scalar
from airschool.core.measure import Measure
from airschool.core.observation import Observation, others
from airschool.core.random import Random
from airschool.core.scene import Scene, rows
from airschool.core.settings import aid
from airschool.core.vector import Vector
from airschool.tasks.recipes import PLAIN, recipe
from airschool.tasks.task import Recipes, Task
from airschool.vehicles import outlines

MASS, WEIGHT, THRUST = 73_500.0, 73_500.0 * 9.81, 240_000.0  # kg, N, N
WING, FRONT = 122.6, 12.6  # m²
HEIGHT, RUNWAY = 25.0, 5000.0  # m


class Plane(NamedTuple):
    x: Scalar = 0.0
    z: Scalar = 0.0
    vx: Scalar = 0.0
    vz: Scalar = 0.0


def published_rewards(before: Plane, after: Plane) -> dict[str, Scalar]:
    up = after.z > HEIGHT
    return {"time": jnp.where(up, 0.0, -1.0), "bonus": jnp.where(up, jnp.log((RUNWAY - after.x) ** 2), 0.0)}


def distance_rewards(before: Plane, after: Plane) -> dict[str, Scalar]:
    """The published bonus hardly tells one distance from another: 100 m is worth 0.06 of a step."""
    return {"distance": (before.x - after.x) / 100}


class TakeoffClassic(Task):
    """The action is a thrust of 50 to 100% in six steps, and a pitch of 0 to 14°. Nothing is random."""

    pay: Callable[[Plane, Plane], dict[str, Scalar]] = aid(published_rewards)

    actions: ClassVar[Discrete] = Discrete(6, 15)
    period: ClassVar[float] = 1.0
    duration: ClassVar[float] = 1001.0
    recipes: ClassVar[Recipes] = {
        "ppo": recipe(iterations=400, discount=1.0, entropy=0.01) | PLAIN,
        "dqn": recipe(discount=1.0) | PLAIN,
    }

    def reset(self, random: Random) -> Plane:
        return Plane()

    def step(self, plane: Plane, command: Int[Array, "2"], random: Random | None = None) -> Plane:
        thinning = jnp.minimum(1.0, jnp.exp(-0.7 * plane.z / 7500))
        thrust, pitch = (command[0] + 5) / 10 * thinning * THRUST, jnp.radians(command[1])
        path = jnp.arctan2(plane.vz, plane.vx)
        attack = pitch - path
        wing_angle = jnp.degrees(attack) + 5
        lift_shape = jnp.where(
            abs(wing_angle) < 15, wing_angle / 15, jnp.sign(wing_angle) * 2 - wing_angle / 15
        )
        lift_coefficient = jnp.where(abs(wing_angle) < 20, 0.9 * lift_shape, 0.0)
        drag_coefficient = (0.095 + (0.02 * jnp.degrees(attack)) ** 2) / jnp.sqrt(1 - (plane.vx / 343) ** 2)
        # The original's flap factor of 1.7 ends at 122 m, which no episode reaches.
        pressure = 0.5 * 1.225 * thinning * (plane.vx**2 + plane.vz**2) * 1.7
        along, across = jnp.cos(attack), abs(jnp.sin(attack))
        drag = pressure * (FRONT * along + WING * across) * drag_coefficient
        lift = pressure * (WING * along + FRONT * across) * lift_coefficient
        forward = thrust * jnp.cos(pitch) - lift * jnp.sin(pitch) - abs(drag * jnp.cos(path))
        upward = thrust * jnp.sin(pitch) + lift * jnp.cos(pitch) - drag * jnp.sin(path) - WEIGHT
        grounded = (plane.z <= 0) & (upward <= 0)
        vx, vz = plane.vx + forward / MASS, jnp.where(grounded, 0.0, plane.vz + upward / MASS)
        return Plane(plane.x + vx, jnp.where(grounded, 0.0, plane.z + vz), vx, vz)

    def rewards(self, before: Plane, command: Int[Array, "2"], after: Plane) -> dict[str, Scalar]:
        return self.pay(before, after)

    def practice(self) -> Self:
        return dataclasses.replace(self, pay=distance_rewards)

    def endings(self, state: Plane) -> dict[str, Flag]:
        return {"airborne": self.at_goal(state), "overran": (state.x > RUNWAY) & (state.z <= HEIGHT)}

    def at_goal(self, state: Plane) -> Flag:
        return state.z > HEIGHT

    def measures(self, before: Plane, command: Int[Array, "2"], after: Plane) -> dict[str, Measure]:
        return {
            "distance": Measure(after.x, "m"),
            "ground_roll": Measure(after.x, "m", counts=before.z <= 0),
            "liftoff_speed": Measure(after.vx, "m/s", counts=before.z <= 0),
        }

    def observation(self, plane: Plane, recall: Recall) -> Observation:
        return Observation(x=jnp.floor(plane.x), z=jnp.floor(plane.z), vx=plane.vx, vz=plane.vz)

    def features(self, observation: Observation) -> Observation:
        """Only with `network.features=true`: two of them are centred on a good schedule's lift-off."""
        return Observation(
            near_liftoff=jnp.tanh((observation.x - 1300) / 300),
            height=observation.z / 10,
            speed=observation.vx / 40 - 1.5,
            climb=observation.vz / 3,
            near_liftoff_speed=jnp.tanh((observation.vx - 80) / 8),
            **others(observation, *Plane._fields),
        )

    def baseline(self) -> Controller:
        return Schedule()

    def columns(self, state: Plane, command: Int[Array, "2"]) -> dict[str, Scalar]:
        names = ("distance_m", "height_m", "vx_m_per_s", "vz_m_per_s", "thrust_choice", "pitch_degrees")
        return dict(zip(names, (*state, *command), strict=True))

    def scene(self, state: Plane, command: Int[Array, "2"]) -> Scene:
        plane = outlines.aeroplane(Vector(state.x, state.z), jnp.radians(command[1]))
        return Scene(
            (*outlines.runway(RUNWAY, HEIGHT), *plane),
            ("distance (m)", "height (m)"),
            rows((0, 0), (100, 35)),
            to_scale=False,
        )


class Schedule(Controller):
    """The baseline, and the best of its kind: full thrust, level for 26 steps and then 11°."""

    def initial_memory(self) -> int:
        return 0

    def act(self, steps: Count, readings: Plane) -> tuple[Count, Int[Array, "2"]]:
        return steps + 1, jnp.stack([5, jnp.where(steps < 26, 0, 11)])
