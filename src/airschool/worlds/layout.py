"""Where a course's gates and poles stand in one episode, and what a vehicle knows of that."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector
from airschool.worlds.course import RaceCourse, Shuffle
from airschool.worlds.obstacles import Gates, Poles, least, picked

TRIES = 48  # places that are drawn for each thing in a shuffled course
POLES_APART = 0.3  # m


class Arrangement(NamedTuple):
    """Gates as places and angles, and the poles."""

    gates: Vector
    turns: Vector  # roll, pitch and yaw
    poles: Poles

    @staticmethod
    def written(course: RaceCourse) -> Arrangement:
        yaws = np.float32([gate.yaw or 0.0 for gate in course.gate])
        tops = np.float32([(*pole.position, pole.height) for pole in course.pole]).reshape(-1, 3)
        return Arrangement(
            Vector(*np.float32([gate.position for gate in course.gate]).T),
            Vector(0 * yaws, 0 * yaws, yaws),
            Poles(Vector(*tops.T), np.float32([pole.radius for pole in course.pole])),
        )

    @property
    def framed(self) -> Gates:
        return Gates(self.gates, Quaternion.from_euler_angles(*self.turns))

    def scattered(self, course: RaceCourse, random: Random) -> Arrangement:
        def moved(values: Vector, spread: tuple[float, ...]) -> Vector:
            return values.map(lambda part, most: part + most * random.signed(part.shape), Vector(*spread))

        poles = self.poles._replace(top=moved(self.poles.top, course.scatter.pole))
        return Arrangement(
            moved(self.gates, course.scatter.gate), moved(self.turns, course.scatter.gate_turn), poles
        )

    def shuffled(self, rules: Shuffle, start: Vector, random: Random) -> Arrangement:
        """Each gate, and then the pole on the leg to it, takes the first of some places that is free."""
        gates: list[Vector] = []
        poles: list[Vector] = []
        yaws, last = [], start[:2]

        def placed(room: Callable[[Vector], list[Array]], liked: Callable[[Vector], Array]) -> Vector:
            places = Vector(*(random.signed((TRIES,)) * half for half in rules.area))
            spare = jnp.stack([(places - start[:2]).norm() - rules.spacing, *room(places)]).min(axis=0)
            return picked(places, least(-jnp.where(spare > 0, 1.0 + liked(places), spare)))

        def clear_of(places: Vector, others: list[Vector], distance: float) -> list[Array]:
            return [(places - other).norm() - distance for other in others]

        for number in range(len(self.gates.x)):
            gate = placed(
                lambda places: (
                    clear_of(places, gates, rules.spacing) + clear_of(places, poles, rules.pole_spacing)
                ),
                lambda places: 0 * places.x,
            )
            leg = gate - last
            gates.append(gate)
            yaws.append(jnp.arctan2(leg.y, leg.x) + rules.turn * random.signed())
            if number < len(self.poles.top.x):
                pole = placed(
                    lambda places: (
                        clear_of(places, gates, rules.pole_spacing) + clear_of(places, poles, POLES_APART)
                    ),
                    lambda places, last=last, leg=leg: _beside(places - last, leg, rules.corridor),  # type: ignore[misc]
                )
                poles.append(pole)
            last = gate
        top = self.poles.top
        if poles:
            top = Vector(*jax.tree.map(lambda *parts: jnp.stack(parts), *poles), top.z)
        return Arrangement(
            Vector(*jax.tree.map(lambda *parts: jnp.stack(parts), *gates), self.gates.z),
            Vector(*self.turns[:2], jnp.stack(yaws)),
            self.poles._replace(top=top),
        )


def _beside(offsets: Vector, leg: Vector, width: float) -> Float[Array, " places"]:
    along, across = offsets.dot(leg) / leg.dot(leg), (offsets.x * leg.y - offsets.y * leg.x) / leg.norm()
    return 1.0 * ((along >= 0) & (along <= 1) & (abs(across) < width))


class Sighted(NamedTuple):
    """Which things a vehicle has been near enough to see."""

    gates: Bool[Array, " gates"]
    poles: Bool[Array, " poles"]


class Scenery(NamedTuple):
    """One episode's gates and poles: where they are, and where they are said to be."""

    gates: Gates
    poles: Poles
    rough_gates: Gates
    rough_tops: Vector

    @staticmethod
    def drawn(course: RaceCourse, start: Vector, random: Random) -> Scenery:
        rough = Arrangement.written(course)
        if course.shuffle:
            rough = rough.shuffled(course.shuffle, start, random)
        true = rough.scattered(course, random)
        return Scenery(true.framed, true.poles, rough.framed, rough.poles.top)

    def sighted(self, position: Vector, sight: float | None, before: Sighted | None = None) -> Sighted:
        """`sight` is a level distance. With none, everything is seen from the start."""

        def near(places: Vector) -> Bool[Array, " things"]:
            apart = (places - position)[:2]
            return apart.dot(apart) < (sight or np.inf) ** 2

        now = Sighted(near(self.gates.position), near(self.poles.top))
        return now if before is None else jax.tree.map(jnp.logical_or, before, now)

    def known(self, sighted: Sighted) -> tuple[Gates, Vector]:
        """The gates and the poles' tops: each truly once it has been seen, and until then roughly."""

        def either[Part](seen: Bool[Array, " things"], true: Part, rough: Part) -> Part:
            return jax.tree.map(lambda exact, vague: jnp.where(seen, exact, vague), true, rough)

        gates = either(sighted.gates, self.gates, self.rough_gates)
        return gates, either(sighted.poles, self.poles.top, self.rough_tops)
