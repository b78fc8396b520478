"""Ascend NTNU's own learning task, as published, so that results compare with theirs."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller
from airschool.core.actions import Discrete
from airschool.core.arrays import Count, Flag, Memory, Recall, Scalar
from airschool.core.measure import Measure
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.scene import Scene, Shape, rows
from airschool.core.vector import Vector
from airschool.tasks.herding.arena import SIDE
from airschool.tasks.herding.classic_rules import FRONT, GOTO, RATE, TOP, Duel
from airschool.tasks.herding.scenery import EDGES, marker
from airschool.tasks.task import Recipes, Task
from airschool.vehicles.ground_robots import CYCLE

TIME_LIMIT = 200.0  # s
TIME_COST = 0.001  # 1/s


class HerdClassic(Task):
    """One robot, and three actions: land in front of it, land on top of it, or fly to where it is now.

    Each action lasts 5 s, or longer until it is finished. Success is the robot's leaving by the green edge.
    """

    actions: ClassVar[Discrete] = Discrete(3)
    period: ClassVar[float] = 5.0
    duration: ClassVar[float] = TIME_LIMIT + 5.0  # The game's own clock ends it first.
    recipes: ClassVar[Recipes] = {
        "dqn": {"learner.iterations": 3000, "learner.horizon": 4, "learner.discount": 0.95},
        "ppo": {"learner.discount": 0.95, "learner.entropy": 0.01},
    }

    def reset(self, random: Random) -> Duel:
        """The original draws among eleven bearings, of which the first and the last are both east."""
        return Duel.begun(random.integer(11) % 10 * (np.pi / 5))

    def step(self, duel: Duel, command: Count, random: Random) -> Duel:
        return duel.played(command, random)

    def rewards(self, before: Duel, command: Count, after: Duel) -> dict[str, Scalar]:
        # The original rounds the earlier time down, and starts it at zero.
        since = jnp.where(before.ticks < 5 * RATE, 0, before.ticks // RATE)
        return {"exit": after.score - before.score, "time": -TIME_COST * (after.ticks / RATE - since)}

    def endings(self, duel: Duel) -> dict[str, Flag]:
        late = (duel.ticks > TIME_LIMIT * RATE) & (duel.score == 0)
        return {"green_exit": duel.score > 0, "other_exit": duel.score < 0, "time_up": late}

    def at_goal(self, duel: Duel) -> Flag:
        return duel.score > 0

    def measures(self, before: Duel, command: Count, after: Duel) -> dict[str, Measure]:
        return {
            "other_exits": Measure(jnp.maximum(-after.score, 0.0), "", over_episodes="mean"),
            "time": Measure(after.ticks / RATE, "s", over_episodes="mean"),
        }

    def observation(self, duel: Duel, recall: Recall) -> Observation:
        return Observation(
            clock=duel.ticks % round(CYCLE * RATE) / RATE,
            drone=duel.drone / SIDE,
            robot=duel.robot.position / SIDE,
            heading=duel.robot.heading / (2 * np.pi) % 1,
            removed=abs(duel.score),
        )

    def baseline(self) -> Controller:
        return Rule(self)

    def columns(self, duel: Duel, command: Count) -> dict[str, Scalar]:
        names = "clock_s", "drone_x_m", "drone_y_m", "robot_x_m", "robot_y_m", "robot_heading_rad", "action"
        values = (
            duel.ticks / RATE,
            *duel.drone,
            *duel.robot.position,
            duel.robot.heading % (2 * np.pi),
            command,
        )
        return dict(zip(names, values, strict=True))

    def scene(self, duel: Duel, command: Count) -> Scene:
        position, heading = duel.robot.position, duel.robot.heading
        nose = Shape(rows(position, position + Vector(jnp.cos(heading), jnp.sin(heading)) * 0.6), width=1.5)
        robot = Shape(rows(position), "dots", "blue", 9.0, trail=True)
        return Scene((*EDGES, nose, robot, marker(duel.drone)), ("x (m)", "y (m)"))


class Rule(Controller):
    """The baseline, on the same seven numbers: it touches the robot whenever that turns it towards green.

    Its numbers are the best of a grid.
    """

    task: HerdClassic
    astray: Scalar = 2.0  # rad from the green edge's bearing, beyond which the robot is reversed
    aside: Scalar = 0.6  # rad clockwise of it, beyond which it is tapped
    turning: Scalar = 1.0  # s into a timed reversal, for which the heading after it is the one that counts

    def act(self, memory: Memory, duel: Duel) -> tuple[Memory, Count]:
        seen = self.task.observation(duel, ())
        reverses = seen.clock < self.turning
        off = ((seen.heading + 0.5 * reverses + 0.25) % 1 - 0.5) * (2 * np.pi)
        return memory, jnp.where(abs(off) > self.astray, FRONT, jnp.where(off < -self.aside, TOP, GOTO))
