"""The rules of Ascend NTNU's simulator for one robot, with all of its departures from the competition's."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from airschool.core.arrays import Count, Flag, Scalar
from airschool.core.random import Random
from airschool.core.trees import select, settled
from airschool.core.vector import Vector
from airschool.tasks.herding.arena import DRONE_SPEED, REACH, SIDE
from airschool.vehicles.ground_robots import SPEED

RATE = 60  # ticks a second
ACTION_TICKS, TOUCH_TICKS = 5 * RATE, 2 * RATE
NOISE_INTERVAL, REVERSAL_INTERVAL = 5 * RATE, 20 * RATE
NOISE_TICKS, REVERSAL_TICKS, TOP_TURN_TICKS = 52, 148, 37
SPIN = 1.32  # rad/s, anticlockwise
MARGIN = 0.5  # m past a line, at which the robot has left
RUN, NOISE, REVERSE, TOP_TURN, BUMPED = range(5)  # the robot's modes
FRONT, TOP, GOTO = range(3)  # the drone's commands


class Robot(NamedTuple):
    position: Vector
    heading: Scalar  # rad, anticlockwise from +x
    mode: Count = RUN
    began: Count = 0  # This and the next two are ticks of the clock: when the mode began,
    last_noise: Count = 2  # when the last veer ended,
    last_reversal: Count = 2  # and when the last timed reversal began.
    veer: Scalar = 0.0  # rad/s, in the mode NOISE

    def moved(self) -> Robot:
        speed = jnp.where(self.mode <= NOISE, SPEED / RATE, 0.0)
        spinning = (self.mode == REVERSE) | (self.mode == TOP_TURN)
        rate = jnp.where(spinning, SPIN, jnp.where(self.mode == NOISE, self.veer, 0.0))
        step = Vector(jnp.cos(self.heading), jnp.sin(self.heading)) * speed
        return self._replace(position=self.position + step, heading=self.heading + rate / RATE)

    def switched(self, tick: Count, tapped: Flag, bumped: Flag, veer: Scalar) -> Robot:
        """It changes mode at most once in a tick, by the first rule that applies."""
        mode, age = self.mode, tick - self.began
        tapped = tapped & (mode <= REVERSE)
        timed = ~tapped & (mode == RUN) & (tick - self.last_reversal > REVERSAL_INTERVAL)
        straight = ~tapped & (mode == NOISE) & (age >= NOISE_TICKS)
        turned = ((mode == REVERSE) & (age >= REVERSAL_TICKS)) | (
            (mode == TOP_TURN) & (age >= TOP_TURN_TICKS)
        )
        rules = (
            (tapped, TOP_TURN),
            (timed | (mode == BUMPED), REVERSE),
            ((mode == RUN) & (tick - self.last_noise > NOISE_INTERVAL), NOISE),
            (straight | turned, RUN),
            (bumped & (mode != REVERSE), BUMPED),
        )
        following = mode
        for applies, result in reversed(rules):
            following = jnp.where(applies, result, following)
        return self._replace(
            mode=following,
            began=jnp.where(following == mode, self.began, tick),
            last_noise=jnp.where(straight, tick, self.last_noise),
            last_reversal=jnp.where(timed, tick, self.last_reversal),
            veer=jnp.where(mode == NOISE, self.veer, veer),
        )


Playing = tuple["Duel", Count, Flag]  # within an action: the ticks since it landed, and whether it is done


class Duel(NamedTuple):
    """The drone and one robot."""

    robot: Robot
    drone: Vector
    ticks: Count

    @staticmethod
    def begun(bearing: Scalar) -> Duel:
        """The robot starts a metre out, and the first action comes after 299 ticks, of which it runs 297."""
        centre, outward = Vector(SIDE / 2, SIDE / 2), Vector(jnp.cos(bearing), jnp.sin(bearing))
        return Duel(Robot(centre + outward * (1 + 297 * SPEED / RATE), bearing), centre, 299)

    @property
    def score(self) -> Scalar:
        """0 while the robot is in play, 1 once it is over the green edge, and -1 over another."""
        x, y = self.robot.position
        wrong = (abs(x - SIDE / 2) > SIDE / 2 + MARGIN) | (y < -MARGIN)
        return jnp.where(wrong, -1.0, jnp.where(y > SIDE + MARGIN, 1.0, 0.0))

    def played(self, command: Count, random: Random) -> Duel:
        """Five seconds later, or once the command is finished if that takes longer."""
        # Veers are over five seconds apart, so two can begin in one action only if it runs late.
        early, late = 0.008 * (random.integer(65, 2) - 32)

        def tick(now: Playing) -> Playing:
            duel, landing, done = now
            way = select(command == GOTO, self.robot.position, duel.robot.position) - duel.drone
            near, ticks = way.norm() < REACH, duel.ticks + 1
            drone = duel.drone + way * jnp.where(near | done, 0.0, DRONE_SPEED / RATE / way.norm())
            landing = landing + (near | (landing > 0))
            finishes = jnp.logical_not(done) & jnp.where(command == GOTO, near, landing > TOUCH_TICKS)
            veer = jnp.where(ticks - self.ticks <= NOISE_INTERVAL, early, late)
            robot = duel.robot.moved().switched(
                ticks, finishes & (command == TOP), finishes & (command == FRONT), veer
            )
            return Duel(select(duel.score == 0, robot, duel.robot), drone, ticks), landing, done | finishes

        def unfinished(now: Playing) -> Flag:
            return jnp.logical_not(now[2]) | (now[0].ticks - self.ticks < ACTION_TICKS)

        first: Playing = self, 0, False
        return jax.lax.while_loop(unfinished, tick, settled(first))[0]
