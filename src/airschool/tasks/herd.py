"""Drive ground robots over the green edge: IARC Mission 7, with one robot or in full."""

from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller
from airschool.core.actions import Discrete
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.scene import GAP, Map, Scene, Shape, rows
from airschool.core.settings import setting
from airschool.core.trees import select
from airschool.core.vector import Scalar, Vector
from airschool.nets.sets import Items
from airschool.tasks import lookout
from airschool.tasks.arena import FLY, SIDE, TICK, Game, Order
from airschool.tasks.herders import CELLS, HEADINGS, Greedy, Planner, value_field
from airschool.tasks.lookout import Belief, Sight
from airschool.tasks.recipes import recipe
from airschool.tasks.task import Task

WAYPOINTS = np.array([(x, y) for y in (3.5, 10, 16.5) for x in (3.5, 10, 16.5)], np.float32)
_SET = {"network.kind": "set", "network.widths": (32, 32), "network.activation": "relu"}


class Herd(Task):
    """For each robot, the actions are to land on top of it, land in front of it, or follow it. After those
    come flying to one of nine waypoints, and waiting.

    Success is 7 robots over the green edge.
    """

    targets: int = setting(10, "Robots to herd.", ge=1, le=16)
    obstacles: int = setting(4, "Robots with poles.", ge=0, le=16)
    goal: int = setting(7, "Green exits that make a success.", ge=1, le=16)
    duration: float = setting(600.0, "Length of a game.", "s", static=True, ge=1, le=3600)
    period: float = setting(1.0, "Time between actions; whole tenths.", "s", static=True, ge=TICK, le=5)
    view: float = setting(100.0, "How far the drone sees; 4.1 is limited awareness.", "m", ge=1.5, le=1000)
    noise: float = setting(0.349066, "The most that a robot veers, every 5 s.", "rad", ge=0, le=1)
    shaping: float = setting(1.0, "Weight, in training only, of the robots' progress.", ge=0, le=100)
    caution: float = setting(15.0, "Cost, in training only, of a wrong exit or a pole strike.", ge=0, le=100)
    scattered: float = setting(
        0.6, "Share of training games that begin with the robots anywhere.", ge=0, le=1
    )
    player: Literal["planner", "greedy"] = setting("planner", "The baseline.")

    traces: ClassVar[dict[str, tuple[str, ...]]] = {
        "drone position (m)": ("drone_*",),
        "robots' y (m)": ("robot_y_m*",),
        "green exits": ("green_exits",),
        "manoeuvre (top, front, follow, fly)": ("manoeuvre",),
    }
    # The planner's discount, attention and cost of a touch, for `value_field`; and its overhead.
    planning: ClassVar[tuple[float, ...]] = (0.997, 0.15, 0.01, 2.0)
    trained_in: ClassVar[tuple[str, ...]] = ("targets", "period")
    of_baseline: ClassVar[tuple[str, ...]] = ("player",)
    practises: ClassVar[bool] = True
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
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
        return Items(self.targets, lookout.FEATURES, 3)

    def reset(self, random: Random) -> Game:
        game = Game.begun(2 * np.pi * jnp.arange(self.targets) / self.targets, self.obstacles)
        if not self.practising:
            return game
        # Robots near a wrong edge are rare in a game that goes well, so some practice games begin with them.
        spread = 8.0 * (np.arange(len(game.scores)) < self.targets) * (random.uniform() < self.scattered)
        position = game.robots.position.map(lambda parts: parts + spread * random.signed(parts.shape))
        return game._replace(robots=game.robots._replace(position=position))

    def step(self, game: Game, order: Order, random: Random) -> Game:
        noise = self.noise * random.signed(game.scores.shape)
        return game.played(order, self.targets, noise, self.view, round(self.period / TICK))

    def sense(self, game: Game, random: Random) -> Sight:
        return Sight.of(game, self.targets, self.view)

    def rewards(self, before: Game, order: Order, after: Game) -> dict[str, Scalar]:
        green, other = (now - was for now, was in zip(_exits(after), _exits(before), strict=True))
        terms = {"green": green, "other": -other}
        if self.practising:
            terms["progress"] = self.shaping * (self._progress(after) - self._progress(before))
            # The game's own rewards would trade a lost robot now and then for a quicker finish.
            strikes = after.drone.strikes**2 - before.drone.strikes**2
            terms["caution"] = -self.caution * (other + 0.4 * strikes)
        return terms

    def _progress(self, game: Game) -> Scalar:
        """Credits a touch at once with what it will do: an exit may be a minute later."""
        courses = game.robots.courses()
        worth = jnp.minimum(courses.centre(game.to_reversal).y / 18, 1.0) + 0.1 * abs(courses.heading.y)
        return jnp.where(game.scores == 0, worth, 1.1 * (game.scores > 0))[: self.targets].sum()

    def endings(self, game: Game) -> dict[str, Scalar]:
        cleared, struck = (game.scores[: self.targets] != 0).all(), game.drone.strikes >= 2
        late = game.ticks >= self.time_limit * round(self.period / TICK)
        return {"cleared": cleared, "struck_out": struck & ~cleared, "time_up": late & ~cleared & ~struck}

    def at_goal(self, game: Game) -> Scalar:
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

    def observation(self, sight: Sight, recall: Belief) -> jax.Array:
        return lookout.described(recall.given(sight), sight, self.duration)

    def command(self, action: jax.Array, sight: Sight, recall: Belief) -> Order:
        belief, robot = recall.given(sight), jnp.minimum(action // 3, self.targets - 1)
        chase = Order(action % 3, robot, belief.robots.position.map(lambda parts: parts[robot]))
        waypoint = action - 3 * self.targets
        travels = (waypoint >= 0) & (waypoint < len(WAYPOINTS))
        point = select(travels, Vector(*jnp.asarray(WAYPOINTS)[waypoint]), sight.drone.position)
        return select((waypoint < 0) & belief.there[robot], chase, Order(FLY, robot, point))

    def remember(self, recall: Belief, sight: Sight, order: Order) -> Belief:
        return recall.given(sight).later(self.period, sight)

    def baseline(self) -> Controller:
        if self.player == "greedy":
            return Greedy(self.targets, self.period)
        *field, overhead = self.planning
        return Planner(self.targets, self.period, value_field(*field)[1], overhead)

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
        cross = 0.25 * rows((-1, -1), (1, 1), GAP[:2], (-1, 1), (1, -1))
        shapes = (
            Shape(rows((0, 0), (0, SIDE), GAP[:2], (SIDE, 0), (SIDE, SIDE))),
            Shape(rows((0, SIDE), (SIDE, SIDE)), colour="green", width=5.0),
            Shape(rows((0, 0), (SIDE, 0)), colour="red", width=5.0),
            Shape(noses, width=1.5),
            Shape(position[count:], "dots", "yellow", 10.0),
            Shape(playing, "dots", "blue", 9.0),
            Shape(green, "dots", "green", 9.0),
            Shape(lost, "dots", "red", 9.0),
            Shape(cross, colour="orange", width=3.0, anchor=game.drone.position.array()),
        )
        return Scene(shapes, ("x (m)", "y (m)"))

    def maps(self) -> dict[str, Map]:
        values, grid = value_field(*self.planning[:3])[0], np.linspace(0, SIDE, CELLS)
        facings = {"the green edge": HEADINGS // 4, "east": 0}
        return {
            f"The planner's value of a robot that sets off facing {name}": Map(values[1, heading], grid, grid)
            for name, heading in facings.items()
        }


class HerdOne(Herd):
    """One robot, on any bearing, and no obstacles. Success is its leaving by the green edge."""

    targets = 1
    obstacles = 0
    goal = 1
    duration = 200.0
    caution = 3.0

    planning: ClassVar[tuple[float, ...]] = (0.97, 0.3, 0.002, 2.0)
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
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
