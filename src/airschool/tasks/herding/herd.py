"""Drive ground robots over the green edge: IARC Mission 7, with one robot or in full."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar, Literal, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int

from airschool.control.controller import Controller
from airschool.core.actions import Discrete
from airschool.core.arrays import Flag, Scalar
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.scene import Scene, Shape
from airschool.core.settings import aid, setting
from airschool.core.trees import select
from airschool.core.vector import Vector
from airschool.nets.sets import Items
from airschool.tasks.herding import views
from airschool.tasks.herding.arena import FLY, TICK, Game, Order
from airschool.tasks.herding.herders import Greedy, Planner, value_field
from airschool.tasks.herding.lookout import Awareness, Belief, Sight
from airschool.tasks.herding.scenery import EDGES, marker
from airschool.tasks.recipes import recipe
from airschool.tasks.task import Recipes, Task

WAYPOINTS = np.array([(x, y) for y in (3.5, 10, 16.5) for x in (3.5, 10, 16.5)], np.float32)
_SET = {"network.kind": "set", "network.widths": (32, 32), "network.activation": "relu"}


def official_opening(task: "Herd", game: Game, random: Random) -> Game:
    return game


def scattered_opening(task: "Herd", game: Game, random: Random) -> Game:
    """Robots near a wrong edge are rare in a game that goes well, so some practice games begin with them."""
    reach = 8.0 * (np.arange(len(game.scores)) < task.targets) * (random.uniform() < task.scattered)
    position = game.robots.position.map(lambda parts: parts + reach * random.signed(parts.shape))
    return game._replace(robots=game.robots._replace(position=position))


def no_aids(task: "Herd", before: Game, after: Game) -> dict[str, Scalar]:
    return {}


def shaped_rewards(task: "Herd", before: Game, after: Game) -> dict[str, Scalar]:
    def progress(game: Game) -> Scalar:
        """Credits a touch at once with what it will do: an exit may be a minute later."""
        courses = game.robots.courses()
        worth = jnp.minimum(courses.centre(game.to_reversal).y / 18, 1.0) + 0.1 * abs(courses.heading.y)
        return jnp.where(game.scores == 0, worth, 1.1 * (game.scores > 0))[: task.targets].sum()

    # The game's own rewards would trade a lost robot now and then for a quicker finish.
    lost = _exits(after)[1] - _exits(before)[1]
    strikes = after.drone.strikes**2 - before.drone.strikes**2
    return {
        "progress": task.shaping * (progress(after) - progress(before)),
        "caution": -task.caution * (lost + 0.4 * strikes),
    }


class Herd(Task):
    """For each robot, the actions are to land on top of it, land in front of it, or follow it. After those
    come flying to one of nine waypoints, and waiting.

    Success is 7 robots over the green edge.
    """

    targets: int = setting(10, "Robots to herd.", role="policy", ge=1, le=16)
    obstacles: int = setting(4, "Robots with poles.", ge=0, le=16)
    goal: int = setting(7, "Green exits that make a success.", ge=1, le=16)
    duration: float = setting(600.0, "Length of a game.", "s", static=True, ge=1, le=3600)
    period: float = setting(
        1.0, "Time between actions; whole tenths.", "s", static=True, role="policy", ge=TICK, le=5
    )
    view: float = setting(100.0, "How far the drone sees; 4.1 is limited awareness.", "m", ge=1.5, le=1000)
    noise: float = setting(0.349066, "The most that a robot veers, every 5 s.", "rad", ge=0, le=1)
    shaping: float = setting(1.0, "Weight, in training only, of the robots' progress.", ge=0, le=100)
    caution: float = setting(15.0, "Cost, in training only, of a wrong exit or a pole strike.", ge=0, le=100)
    scattered: float = setting(
        0.6, "Share of training games that begin with the robots anywhere.", ge=0, le=1
    )
    player: Literal["planner", "greedy"] = setting("planner", "The baseline.", role="baseline")
    opening: Callable[["Herd", Game, Random], Game] = aid(official_opening)
    aids: Callable[["Herd", Game, Game], dict[str, Scalar]] = aid(no_aids)

    traces: ClassVar[dict[str, tuple[str, ...]]] = {
        "drone position (m)": ("drone_*",),
        "robots' y (m)": ("robot_y_m*",),
        "green exits": ("green_exits",),
        "manoeuvre (top, front, follow, fly)": ("manoeuvre",),
    }
    # The planner's discount, attention and cost of a touch, for `value_field`; and its overhead.
    planning: ClassVar[tuple[float, ...]] = (0.997, 0.15, 0.01, 2.0)
    recipes: ClassVar[Recipes] = {
        "ppo": _SET
        | recipe(
            iterations=2500,
            envs=128,
            repeat=2,
            epochs=2,
            critic_widths=(32, 32),
            discount=0.995,
            trace=0.93,
            entropy=0.005,
        ),
        "dqn": _SET | recipe(iterations=5000, repeat=2, discount=0.98),
    }

    def __check_init__(self) -> None:
        if abs(self.period / TICK - round(self.period / TICK)) > 1e-6:
            raise InputError(f"task.period must be a whole number of the arena's {TICK} s ticks.")
        if self.goal > self.targets:
            raise InputError(f"task.goal ({self.goal}) cannot be more than task.targets ({self.targets}).")

    @property
    def actions(self) -> Discrete:  # type: ignore[override]
        return Discrete(3 * self.targets + len(WAYPOINTS) + 1)

    def items(self) -> Items:
        return Items(self.targets, views.PLAIN if self.plain_inputs else views.FORESEEN, 3)

    def practice(self) -> Self:
        return dataclasses.replace(self, opening=scattered_opening, aids=shaped_rewards)

    def reset(self, random: Random) -> Game:
        game = Game.begun(2 * np.pi * jnp.arange(self.targets) / self.targets, self.obstacles)
        return self.opening(self, game, random)

    def step(self, game: Game, order: Order, random: Random) -> Game:
        noise = self.noise * random.signed(game.scores.shape)
        return game.played(order, self.targets, noise, self.view, round(self.period / TICK))

    def sense(self, game: Game, random: Random) -> Sight:
        return Sight.of(game, self.targets, self.view)

    def rewards(self, before: Game, order: Order, after: Game) -> dict[str, Scalar]:
        green, other = (now - was for now, was in zip(_exits(after), _exits(before), strict=True))
        return {"green": green, "other": -other} | self.aids(self, before, after)

    def endings(self, game: Game) -> dict[str, Flag]:
        cleared, struck = (game.scores[: self.targets] != 0).all(), game.drone.strikes >= 2
        late = game.ticks >= self.time_limit * round(self.period / TICK)
        return {"cleared": cleared, "struck_out": struck & ~cleared, "time_up": late & ~cleared & ~struck}

    def at_goal(self, game: Game) -> Flag:
        return _exits(game)[0] >= self.goal

    def measures(self, before: Game, order: Order, after: Game) -> dict[str, Measure]:
        green, other = _exits(after)
        counts = {"green_exits": green, "other_exits": other}
        if self.targets >= 4:
            counts["four_or_more"] = 1.0 * (green >= 4)
        if self.obstacles:
            counts["pole_strikes"] = 1.0 * after.drone.strikes
        means = {name: Measure(count, "", over_episodes="mean") for name, count in counts.items()}
        return means | {"time": Measure(after.ticks * TICK, "s", over_episodes="mean")}

    def initial_recall(self) -> Belief:
        return Belief.empty(self.targets)

    def filter_readings(self, sight: Sight, recall: Belief) -> Awareness:
        return Awareness(sight, recall.given(sight))

    def observation(self, known: Awareness, recall: Belief) -> Observation:
        describe = views.plain if self.plain_inputs else views.foreseen
        return describe(known.belief, known.sight, self.duration)

    def command(self, action: Int[Array, ""], known: Awareness, recall: Belief) -> Order:
        robot = jnp.minimum(action // 3, self.targets - 1)
        chase = Order(action % 3, robot, known.belief.robots.position.map(lambda parts: parts[robot]))
        waypoint = action - 3 * self.targets
        travels = (waypoint >= 0) & (waypoint < len(WAYPOINTS))
        point = select(travels, Vector(*jnp.asarray(WAYPOINTS)[waypoint]), known.sight.drone.position)
        return select((waypoint < 0) & known.belief.there[robot], chase, Order(FLY, robot, point))

    def remember(self, recall: Belief, known: Awareness, order: Order) -> Belief:
        return known.belief.later(self.period, known.sight)

    def baseline(self) -> Controller:
        if self.player == "greedy":
            return Greedy(self)
        *field, overhead = self.planning
        return Planner(self, *value_field(*field), overhead)

    def columns(self, game: Game, order: Order) -> dict[str, Scalar]:
        (x, y), heading = game.robots.position, game.robots.heading
        return {
            "drone_x_m": game.drone.position.x,
            "drone_y_m": game.drone.position.y,
            "green_exits": _exits(game)[0],
            "manoeuvre": order.kind,
            "robot": order.robot,
            "robot_x_m": x[: self.targets],
            "robot_y_m": y[: self.targets],
            "robot_heading_rad": jnp.arctan2(heading.y, heading.x)[: self.targets],
            "obstacle_x_m": x[self.targets :],
            "obstacle_y_m": y[self.targets :],
        }

    def scene(self, game: Game, order: Order) -> Scene:
        position, heading, count = game.robots.position.array(), game.robots.heading.array(), self.targets
        noses = jnp.stack([position, position + 0.6 * heading, position * np.nan], axis=1).reshape(-1, 2)
        playing, green, lost = (
            jnp.where(game.scores[:count, None] == score, position[:count], np.nan) for score in (0, 1, -1)
        )
        shapes = (
            *EDGES,
            Shape(noses, width=1.5),
            Shape(position[count:], "dots", "yellow", 10.0),
            Shape(playing, "dots", "blue", 9.0),
            Shape(green, "dots", "green", 9.0),
            Shape(lost, "dots", "red", 9.0),
            marker(game.drone.position),
        )
        return Scene(shapes, ("x (m)", "y (m)"))


class HerdOne(Herd):
    """One robot, on any bearing, and no obstacles. Success is its leaving by the green edge."""

    targets = 1
    obstacles = 0
    goal = 1
    duration = 200.0
    caution = 3.0

    planning: ClassVar[tuple[float, ...]] = (0.97, 0.3, 0.002, 2.0)
    recipes: ClassVar[Recipes] = {
        "dqn": recipe(iterations=2000, discount=0.98),
        "ppo": recipe(iterations=500, discount=0.98, entropy=0.005),
    }

    def reset(self, random: Random) -> Game:
        return Game.begun(
            2 * np.pi * (jnp.arange(self.targets) / self.targets + random.uniform()), self.obstacles
        )


def _exits(game: Game) -> tuple[Scalar, Scalar]:
    """Over the green edge, and over the others."""
    return jnp.maximum(game.scores, 0).sum(), jnp.maximum(-game.scores, 0).sum()
