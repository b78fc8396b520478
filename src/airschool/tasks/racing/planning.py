"""A first guess at a course: the minimum-snap path whose waypoints and times suit the vehicle best.

The path is a polynomial of degree 7 between each two waypoints, as in Mellinger and Kumar (2011). Besides the
gates, each leg has a free waypoint. Many paths are improved side by side, as a pole has two ways round.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from airschool.compiling import compiler
from airschool.core.arrays import AnyArray, Scalar
from airschool.core.rotation import LEVEL
from airschool.core.vector import Vector
from airschool.worlds.course import RaceCourse
from airschool.worlds.layout import Arrangement
from airschool.worlds.obstacles import Hull

SAMPLES = 12  # in each piece
ROWS = 32  # in each leg of a finished plan
PATHS, ROUNDS, UPDATES = 24, 3, 120
THRUST_SHARE = 0.85  # of full thrust, that a plan may use

# The derivatives 0 to 7 of each power of time, at the two ends of a piece that lasts 1.
_FACTORS = np.array([[math.perm(power, order) for power in range(8)] for order in range(8)], float)
_FROM_ENDS = np.linalg.inv(np.vstack([np.eye(8)[:4] * _FACTORS[:4], _FACTORS[:4]]))
_POWERS = np.maximum(np.add.outer(range(8), range(8)) - 7, 1)
_SNAP = _FROM_ENDS.T @ (np.outer(_FACTORS[4], _FACTORS[4]) / _POWERS) @ _FROM_ENDS


class Ability(NamedTuple):
    """What a plan asks of the vehicle at most."""

    acceleration: float  # m/s²: full thrust over mass
    drag: float  # 1/s
    gravity: float  # m/s²
    tilt_rate: float  # rad/s


class Care(NamedTuple):
    """How far a plan keeps from trouble."""

    margin: float  # from anything, in widths of the hull
    squareness: float  # the least cosine of the angle at which it enters a gate
    weight: float  # of falling short of those


BOLD = Care(0.21, 0.5, 1.0)  # It only has to pick the way round each thing, for a learner to improve on.
CAREFUL = Care(0.7, 0.9, 6.0)  # It has to be flown as it is.


class RacePlan(NamedTuple):
    durations: Float[AnyArray, " legs"]
    table: Float[AnyArray, "legs rows 4 3"]  # position, velocity, acceleration and jerk, at even times
    clearance: Float[AnyArray, " legs"]  # the least on each leg, where everything stands as written

    def at(self, leg: Array, time: Scalar) -> list[Vector]:
        """The four, this long after the leg began. Past its end it carries on straight for a moment."""
        duration = jnp.asarray(self.durations)[leg]
        place = jnp.clip(time / duration, 0.0, 1.0) * (ROWS - 1)
        row = jnp.round(place).astype(int)
        position, velocity, acceleration, jerk = (Vector(*each) for each in jnp.asarray(self.table)[leg, row])
        ahead = jnp.minimum(time - row * duration / (ROWS - 1), 0.1)
        return [position + velocity * ahead, velocity + acceleration * ahead, acceleration, jerk]


class _Guess(NamedTuple):
    vias: Float[AnyArray, "*paths legs 3"]  # each leg's free waypoint, off its middle, in lengths of the leg
    times: Float[AnyArray, "*paths legs 2"]  # the logarithms of its two pieces' durations


@functools.lru_cache(maxsize=16)
def planned(course: RaceCourse, hull: tuple[float, float, float], ability: Ability, care: Care) -> RacePlan:
    legs = len(course.points) - 1
    lengths = np.linalg.norm(np.diff(course.points, axis=0), axis=1)
    times = np.log(np.sqrt(lengths / (ability.acceleration - ability.gravity)) * 0.7 + 0.1)
    generator = np.random.default_rng(0)
    # With nothing in the way, there is only one way round.
    paths = PATHS if course.pole or course.square else 1
    vias = generator.normal(0, 0.35, (paths, legs, 3)) * [1, 1, 0.3] * (np.arange(paths) > 0)[:, None, None]
    guess = _Guess(np.float32(vias), np.float32(np.tile(times[:, None], (paths, 1, 2))))
    improved = compiler.jit(_improver(course, hull), "less")
    for _ in range(ROUNDS):
        guess, costs, plans = jax.device_get(improved(ability, care, guess))
        order = np.argsort(costs)
        best = jax.tree.map(lambda part, order=order: part[order[0]], plans)
        # The worse half start again from one of the best, with one leg tried another way.
        parents = np.where(np.arange(paths) < (paths + 1) // 2, order, order[np.arange(paths) % 3 % paths])
        guess = jax.tree.map(lambda part, parents=parents: part[parents], guess)
        for path in range((paths + 1) // 2, paths):
            guess.vias[path, generator.integers(legs)] = generator.normal(0, 0.5, 3) * [1, 1, 0.3]
    return best


@functools.lru_cache(maxsize=16)
def _improver(course: RaceCourse, hull: tuple[float, float, float]) -> Callable[..., Any]:
    """The same function each time, so that it is compiled once."""
    return functools.partial(_improved, course, hull)


def _improved(
    course: RaceCourse, hull: tuple[float, float, float], ability: Ability, care: Care, guess: _Guess
) -> tuple[_Guess, Float[Array, " paths"], RacePlan]:
    cost = jax.vmap(jax.value_and_grad(lambda each: _cost(course, hull, ability, care, each), has_aux=True))
    adam = optax.adam(optax.cosine_decay_schedule(0.05, UPDATES), b1=0.8, b2=0.9)

    def update(now: tuple[_Guess, optax.OptState], _: None) -> tuple[tuple[_Guess, optax.OptState], tuple]:
        found, gradient = cost(now[0])
        change, moments = adam.update(jax.tree.map(jnp.nan_to_num, gradient), now[1])
        return (optax.apply_updates(now[0], change), moments), found

    (guess, _), (costs, clearances) = jax.lax.scan(update, (guess, adam.init(guess)), length=UPDATES)
    return (
        guess,
        jnp.nan_to_num(costs[-1], nan=jnp.inf),
        jax.vmap(functools.partial(_plan, course))(guess, clearances[-1]),
    )


def _ends(course: RaceCourse, guess: _Guess) -> tuple[Float[Array, "pieces 8 3"], Float[Array, " pieces"]]:
    """Each piece's position and three derivatives at both ends, in its own time; and its duration."""
    points, durations = np.float32(course.points), jnp.exp(guess.times).ravel()
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1, keepdims=True)
    vias = (points[1:] + points[:-1]) / 2 + guess.vias * lengths
    knots = jnp.vstack([jnp.stack([points[:-1], vias], axis=1).reshape(-1, 3), points[-1:]])
    pieces = len(durations)
    # Lengths are taken from each piece's start and times in mean durations, for single precision's sake.
    scales = (durations / durations.mean())[:, None] ** np.tile(np.arange(4), 2)
    weights = np.float32(_SNAP) * scales[:, :, None] * scales[:, None] * scales[:, 1, None, None] ** -7
    free = np.array([1, 2, 3, 5, 6, 7])
    places = 3 * np.arange(pieces)[:, None] + np.arange(6)
    matrix = (
        jnp.zeros((3 * pieces + 3,) * 2)
        .at[places[:, :, None], places[:, None]]
        .add(weights[:, free[:, None], free])
    )
    pulls = (
        jnp.zeros((3 * pieces + 3, 3))
        .at[places]
        .add(weights[:, free, 4, None] * jnp.diff(knots, axis=0)[:, None])
    )
    # It starts at rest, with its jerk free; and ends so too if the course has a stop.
    unknown = np.array([*range(2, 3 * pieces), *range(3 * pieces + 2 * bool(course.stop), 3 * pieces + 3)])
    matrix = matrix[unknown[:, None], unknown]
    size = jnp.diag(matrix)[:, None] ** -0.5
    solved = -size * jnp.linalg.solve(matrix * size * size.T, pulls[unknown] * size)
    derivatives = jnp.zeros((3 * pieces + 3, 3)).at[unknown].set(solved).reshape(-1, 3, 3)
    ends = jnp.concatenate([knots[:, None], derivatives], axis=1)
    return jnp.concatenate([ends[:-1], ends[1:]], axis=1) * scales[..., None], durations


def _basis(shares: Float[AnyArray, "*samples"]) -> Float[Array, "*samples 4 8"]:
    """From a piece's ends to its position and three derivatives, at these shares of its time."""
    exponents = np.maximum(np.arange(8) - np.arange(4)[:, None], 0)
    return jnp.matmul(shares[..., None, None] ** exponents * _FACTORS[:4], _FROM_ENDS, precision="highest")


def _cost(
    course: RaceCourse, size: tuple[float, float, float], ability: Ability, care: Care, guess: _Guess
) -> tuple[Scalar, Float[Array, " legs"]]:
    """Its time, with steep charges for asking too much and for coming near anything. Also its clearances."""
    ends, durations = _ends(course, guess)
    basis = _basis(np.arange(1, SAMPLES + 1) / SAMPLES)
    sampled = (
        jnp.einsum("sde,pea->daps", basis, ends, precision="highest")
        / durations[:, None] ** np.arange(4)[:, None, None, None]
    )
    position, velocity, acceleration, jerk = (Vector(*each) for each in sampled)
    thrust = acceleration + velocity * ability.drag + Vector(0.0, 0.0, ability.gravity)
    strength = thrust.norm(0.1)
    tilting = thrust.cross(jerk).norm(0.1) / strength**2
    excesses = (
        strength / (THRUST_SHARE * ability.acceleration) - 1,
        0.3 * (tilting / ability.tilt_rate - 1),
        0.25 - thrust.z / ability.gravity,
    )
    charge = 10 * (jnp.maximum(jnp.stack(excesses), 0.0) ** 2).sum(axis=0)

    # It may be tilted any way, so its hull is taken as nearly a cube.
    hull = Hull.of(position.map(lambda part: part[..., None]), LEVEL, (size[0], size[1], max(size[:2]) * 0.7))
    margin = care.margin * size[0]
    written, (low, high) = Arrangement.written(course), course.bounds
    airborne = jnp.minimum((position - Vector(*course.start)).norm() / 4, size[0])
    clearance = (
        jnp.minimum((position - Vector(*low)).min() - airborne, (Vector(*high) - position).min()) + margin
    )
    shortfall = jnp.maximum(margin - clearance, 0.0)
    if course.pole:
        gaps = written.poles.clearance(hull)
        clearance = jnp.minimum(clearance, gaps.min(axis=-1))
        shortfall += jnp.maximum(margin + max(course.scatter.pole[:2]) - gaps, 0.0).sum(axis=-1)
    if frame := course.square:
        gaps = written.framed.clearance(hull, frame)
        clearance = jnp.minimum(clearance, gaps.min(axis=-1))
        shortfall += jnp.maximum(margin - gaps, 0.0).sum(axis=-1)
        # Each gate is crossed forwards, at over half the speed.
        yaws = written.turns.z[np.arange(course.length) % len(course.gate)]
        passing = velocity.map(lambda part: part[1 : 2 * course.length : 2, -1])
        forwards = passing.x * np.cos(yaws) + passing.y * np.sin(yaws)
        charge = charge.at[1 : 2 * course.length : 2, -1].add(
            10
            * care.weight
            * jnp.maximum(0.6 * (1 - care.squareness) + care.squareness * passing.norm(0.1) - forwards, 0.0)
        )
    charge += shortfall * (4 * care.weight / size[0])
    least = clearance.reshape(-1, 2 * SAMPLES).min(axis=1)
    return durations.sum() + (charge.mean(axis=1) * jax.lax.stop_gradient(durations.mean())).sum() * 2, least


def _plan(course: RaceCourse, guess: _Guess, clearance: Float[Array, " legs"]) -> RacePlan:
    ends, durations = _ends(course, guess)
    first, second = durations.reshape(-1, 2).T[..., None]
    times = np.linspace(0, 1, ROWS) * (first + second)
    piece = 2 * np.arange(len(first))[:, None] + (times > first)
    shares = jnp.where(times > first, (times - first) / second, times / first)
    table = jnp.einsum("lrde,lrea->lrda", _basis(shares), ends[piece], precision="highest")
    return RacePlan(
        (first + second)[:, 0], table / durations[piece][..., None, None] ** np.arange(4)[:, None], clearance
    )
