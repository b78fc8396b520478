"""The two classical players of the herding game."""

import abc
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from airschool.core.arrays import AnyArray, Count, Scalar
from airschool.core.scene import Map
from airschool.core.trees import select
from airschool.core.vector import Vector
from airschool.tasks.baseline import Baseline
from airschool.tasks.herding.arena import FLY, FOLLOW, FRONT, SIDE, TOP, Order
from airschool.tasks.herding.lookout import Awareness, Belief, Outlook, Sight
from airschool.vehicles.ground_robots import CYCLE, RADIUS, SPEED

PHASES, HEADINGS, CELLS = 8, 24, 41  # A phase lasts 2.5 s, about as long as a reversal.
PHASE = CYCLE / PHASES
WARY = 1.0  # m from a pole, within which neither begins a touch


class Herder(Baseline):
    def command(self, known: Awareness, recall: Belief) -> Order:
        sight, belief = known
        outlook = Outlook.of(belief, sight)
        kind, robot = self.choose(belief, outlook, sight)
        kind = jnp.where(outlook.pole[robot] < WARY, FOLLOW, kind)
        order = Order(kind, robot, belief.robots.position.map(lambda parts: parts[robot]))
        # With no robot known, it circles the arena in search of one.
        search = Vector(jnp.cos(sight.time / 7), jnp.sin(sight.time / 7)) * 6.5 + SIDE / 2
        return select(belief.there.any(), order, Order(FLY, 0, search))

    @abc.abstractmethod
    def choose(self, belief: Belief, outlook: Outlook, sight: Sight) -> tuple[Count, Count]:
        """A manoeuvre, and the robot that it is for."""


class Greedy(Herder):
    """Stays with the robot nearest the green edge, and turns it whenever it is over 45° off."""

    def choose(self, belief: Belief, outlook: Outlook, sight: Sight) -> tuple[Count, Count]:
        robot = jnp.where(belief.there, belief.robots.position.y, -1.0).argmax()
        position, heading, wait = jax.tree.map(lambda parts: parts[robot], outlook.robots)
        due = ((position - sight.drone.position).norm() < 1) & (wait <= 0) & (outlook.to_reversal >= 4.5)
        touch = jnp.where(heading.x < -(0.5**0.5), TOP, FRONT)
        return jnp.where(due & (heading.y < 0.5**0.5), touch, FOLLOW), robot


class Planner(Herder):
    """Goes for the touch that adds most to a robot's value, for the time that it takes."""

    # From `value_field`.
    values: Float[AnyArray, "phases headings x y"]
    gains: Float[AnyArray, "phases headings x y touches"]
    overhead: Scalar = 2.0  # s, added to that time

    def choose(self, belief: Belief, outlook: Outlook, sight: Sight) -> tuple[Count, Count]:
        seconds = outlook.arrival + PHASE * np.arange(4)[:, None]  # at once, or after following for a while
        (position, heading, wait), left = outlook.robots.later(seconds, outlook.to_reversal)
        x, y = (position * ((CELLS - 1) / SIDE)).clip(0, CELLS - 1).map(_nearest)
        bearing = _nearest(jnp.arctan2(heading.y, heading.x) * (HEADINGS / (2 * np.pi))) % HEADINGS
        gains = jnp.asarray(self.gains)[_nearest((CYCLE - left) / PHASE).clip(0, PHASES - 1), bearing, x, y]
        gains = gains.at[..., FRONT].multiply(wait <= 0)
        rates = jnp.where(belief.there[:, None], gains / (seconds + self.overhead)[..., None], -np.inf)
        delay, robot, touch = jnp.unravel_index(rates.argmax(), rates.shape)
        return jnp.where((delay == 0) & (rates.max() > 0), touch, FOLLOW), robot

    def maps(self) -> dict[str, Map]:
        grid, facings = np.linspace(0, SIDE, CELLS), {"the green edge": HEADINGS // 4, "east": 0}
        return {
            f"The planner's value of a robot that sets off facing {name}": Map(
                np.asarray(self.values[1, heading]), grid, grid
            )
            for name, heading in facings.items()
        }


@functools.cache
def value_field(discount: float, attention: float, cost: float) -> tuple[np.ndarray, np.ndarray]:
    """Value iteration for one robot, by phase, heading, x and y. Gives values, and what each touch adds.

    In each phase the drone is at hand with chance `attention`, and a touch costs `cost`.
    """
    grid, angles = np.linspace(0, SIDE, CELLS), 2 * np.pi * np.arange(HEADINGS) / HEADINGS
    knots = np.hstack([-2 * RADIUS, grid, SIDE + 2 * RADIUS])

    def shifts(distances: np.ndarray) -> np.ndarray:
        """For each heading, the matrix that interpolates along one axis; its ends are the exits."""
        return np.stack(
            [np.interp(grid + distances[:, None], knots, row) for row in np.eye(CELLS + 2)], axis=-1
        )

    moves = {
        share: [shifts(share * SPEED * PHASE * axis(angles)) for axis in (np.cos, np.sin)]
        for share in (0.75, 1)
    }

    def run(values: np.ndarray, share: float) -> np.ndarray:
        padded = np.pad(values, ((0, 0), (1, 1), (1, 1)), constant_values=-1.0)
        padded[:, 1:-1, -1] = 1.0
        return moves[share][0] @ padded @ moves[share][1].transpose(0, 2, 1)

    values, gains = np.zeros((PHASES, HEADINGS, CELLS, CELLS)), np.zeros((PHASES, HEADINGS, CELLS, CELLS, 2))
    for phase in [*reversed(range(PHASES))] * 25:
        ahead = discount * np.roll(
            values[(phase + 1) % PHASES], HEADINGS // 2 * (phase == PHASES - 1), axis=0
        )
        # This spread of headings has the variance of the real noise over one phase.
        ahead = 0.7 * ahead + 0.15 * (np.roll(ahead, 1, axis=0) + np.roll(ahead, -1, axis=0))
        alone = run(ahead, 1) if phase else ahead
        gains[phase, ..., TOP] = (
            np.roll(run(ahead, 0.75) if phase else ahead, HEADINGS // 8, axis=0) - alone - cost
        )
        gains[phase, ..., FRONT] = (np.roll(ahead, HEADINGS // 2, axis=0) - alone) * (phase > 0) - cost
        values[phase] = alone + attention * np.maximum(
            np.maximum(gains[phase, ..., TOP], gains[phase, ..., FRONT]), 0
        )
    return values.astype(np.float32), gains.astype(np.float32)


def _nearest(value: Float[Array, "*shape"] | float) -> Int[Array, "*shape"]:
    return jnp.round(value).astype(int)
