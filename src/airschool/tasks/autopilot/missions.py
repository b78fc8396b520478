"""The six things that an episode of `autopilot` may ask for."""

from typing import NamedTuple

import jax.numpy as jnp

from airschool.core.arrays import Flag, Scalar
from airschool.core.random import Random
from airschool.core.trees import select
from airschool.core.vector import ZERO, Vector
from airschool.drones.paths import CENTRE, Waves
from airschool.sensors.readings import Target

SHARES = {"hold": 0.2, "path": 0.4, "velocity": 0.12, "far": 0.1, "takeoff": 0.1, "land": 0.08}
PATH_ACCELERATION, STICK, FAR = 8.0, 2.5, 12.0  # m/s², m/s and m: the most that each asks for
WAIT, RELEASE = 0.5, 3.0  # s: when the take-off or the stick's step begins, and when the stick is let go


class Mission(NamedTuple):
    kind: Scalar  # its place in SHARES
    start: Vector  # m
    goal: Vector  # m
    heading: Scalar  # rad
    stick: Vector  # m/s
    path: Waves  # about the goal; it also keeps the time

    @staticmethod
    def drawn(random: Random, only: str) -> "Mission":
        """`only` is the name of one kind, or "any"."""
        chance, ends = random.uniform(), jnp.cumsum(jnp.array([*SHARES.values()]))[:-1]
        kind = (chance > ends).sum() * 1.0 if only == "any" else jnp.float32([*SHARES].index(only))
        is_a = {name: kind == place for place, name in enumerate(SHARES)}
        path = Waves.drawn(random, is_a["path"] * PATH_ACCELERATION * random.uniform(0.3, 1.0))
        bearing, reach = jnp.pi * random.signed(), random.uniform(0.2, 1.0)
        way = Vector(jnp.cos(bearing), jnp.sin(bearing), 0.25 * random.signed()) * reach
        above_pad = Vector(way.x * 0.5, way.y * 0.5, random.uniform(0.6, 2.0))

        start = select(is_a["far"], CENTRE - way * FAR, path.target().position)
        start = select(is_a["takeoff"], ZERO, select(is_a["land"], above_pad, start))
        goal = select(is_a["takeoff"], above_pad, select(is_a["land"], ZERO, CENTRE))
        return Mission(kind, start, goal, jnp.pi * random.signed(), way * (STICK * is_a["velocity"]), path)

    def is_a(self, name: str) -> Flag:
        return self.kind == [*SHARES].index(name)

    @property
    def time(self) -> Scalar:
        return self.path.time

    def later(self, seconds: float) -> "Mission":
        return self._replace(path=self.path.later(seconds))

    def target(self) -> Target:
        """For a flight by velocity, its position is where that velocity would lead."""
        along = self.path.target()
        goal = select(self.is_a("takeoff") & (self.time < WAIT), ZERO, self.goal)
        pushed = (self.time >= WAIT) & (self.time < RELEASE)
        travelled = self.stick * (jnp.clip(self.time, WAIT, RELEASE) - WAIT)
        return along._replace(
            position=along.position - CENTRE + goal + travelled,
            velocity=along.velocity + self.stick * pushed,
            heading=self.heading,
        )
