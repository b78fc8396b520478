"""The rules of IARC Mission 7: a 20 m square with green at y = 20, its robots, and the drone."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import Count, Flag, Scalar
from airschool.core.trees import batch_last, select, settled
from airschool.core.vector import Vector, clip
from airschool.vehicles import ground_robots
from airschool.vehicles.ground_robots import CYCLE, RADIUS, PerRobot, Robots

TICK = 0.1  # s
SIDE = 20.0  # m
CIRCLE = 5.0  # m, the radius on which the obstacles go round, clockwise
NOISE_TICKS, CYCLE_TICKS, TOUCH_TICKS = 50, round(CYCLE / TICK), 20
DRONE_SPEED = 1.0  # m/s
REACH = 0.1  # m from a robot, at which a touch can begin
STRIKE, BERTH = 0.35, 0.6  # m from a pole's axis: contact, and the distance that manoeuvres keep
TOP, FRONT, FOLLOW, FLY = range(4)


class Order(NamedTuple):
    """A manoeuvre. It replaces the last one at once, unless a touch is under way: then it follows that."""

    kind: Count
    robot: Count
    point: Vector  # where to fly, or to look for a robot that is out of view


class HerdingDrone(NamedTuple):
    position: Vector = Vector(SIDE / 2, SIDE / 2)
    touching: Count = 0  # ticks left of a touch
    kind: Count = TOP  # of that touch
    robot: Count = 0
    strikes: Count = 0
    on_pole: Flag = False


class Game(NamedTuple):
    robots: Robots  # the targets, then the obstacles
    scores: PerRobot  # for each robot: 0 in play, 1 gone over the green edge, -1 over another
    drone: HerdingDrone
    ticks: Count

    @staticmethod
    def begun(bearings: PerRobot, obstacles: int) -> Game:
        """Targets start a metre from the centre on these bearings, facing outward."""
        around = 2 * np.pi * np.arange(obstacles) / max(obstacles, 1)
        # An obstacle steps along chords, so it starts half a step's turn inside the tangent.
        facing = around - np.pi / 2 - ground_robots.SPEED * TICK / (2 * CIRCLE)
        radii = np.repeat([1.0, CIRCLE], [len(bearings), obstacles])
        place, heading = (_unit(jnp.concatenate([bearings, angles])) for angles in (around, facing))
        nothing = jnp.zeros(len(radii))
        return Game(Robots(place * radii + SIDE / 2, heading, nothing, nothing), nothing, HerdingDrone(), 0)

    @property
    def to_reversal(self) -> Scalar:
        return (CYCLE_TICKS - self.ticks % CYCLE_TICKS) * TICK

    def played(self, order: Order, targets: int, noise: PerRobot, view: Scalar, ticks: int) -> Game:
        """`noise` is each robot's next veer, in case one falls due."""

        @batch_last
        def play(game: Game, order: Order, noise: PerRobot, view: Scalar) -> Game:
            return jax.lax.fori_loop(0, ticks, lambda _, game: game._tick(order, targets, noise, view), game)

        return play(*settled((self, order, noise, view)))

    def _tick(self, order: Order, targets: int, noise: PerRobot, view: Scalar) -> Game:
        robots, playing, ticks = self.robots, self.scores == 0, self.ticks + 1
        places = np.arange(len(playing)).reshape(-1, *(1,) * jnp.ndim(ticks))
        drone = self._flown(order, targets, view)
        touched = (self.drone.touching == 1) & (places == self.drone.robot)
        pressed, free = robots.pressed(playing), playing & (places < targets)
        bumped = (pressed | (touched & (self.drone.kind == FRONT))) & (robots.turn <= 0)
        tapped = touched & (self.drone.kind == TOP)
        robots = robots._replace(
            turn=robots.turn + jnp.where(free, jnp.pi * bumped + jnp.pi / 4 * tapped, 0.0)
        )
        robots = robots.moved(pressed | ~playing, (places >= targets) * (ground_robots.SPEED / CIRCLE), TICK)
        robots = robots._replace(
            turn=robots.turn + jnp.where(free & (ticks % CYCLE_TICKS == 0), jnp.pi, 0.0),
            veer=jnp.where(free & (ticks % NOISE_TICKS == 0), noise, robots.veer),
        )
        across, along = (robots.position - SIDE / 2).parts
        edge = SIDE / 2 + RADIUS
        scores = jnp.where((abs(across) > edge) | (along < -edge), -1.0, jnp.where(along > edge, 1.0, 0.0))
        return Game(robots, scores, drone, ticks)

    def _flown(self, order: Order, targets: int, view: Scalar) -> HerdingDrone:
        drone, busy = self.drone, self.drone.touching > 0
        kind, robot = select(busy, (drone.kind, drone.robot), (order.kind, order.robot))
        x, y, score, turn = (
            _picked(parts[:targets], robot)
            for parts in (*self.robots.position, self.scores, self.robots.turn)
        )
        place = Vector(x, y)
        chasing = (kind != FLY) & (score == 0) & ((place - drone.position).norm() <= view)
        move = (select(chasing, place, order.point) - drone.position).limit(DRONE_SPEED * TICK)
        far = jnp.full_like(drone.position.x, SIDE)
        from_pole, on_pole = Vector(far, far), jnp.zeros_like(busy)
        for pole in zip(*(jnp.unstack(parts)[targets:] for parts in self.robots.position), strict=True):
            # Not "the nearest": at the centre all tie, and rounding could take x from one and y from another.
            apart = drone.position - Vector(*pole)
            from_pole = select(apart.dot(apart) < (1.5 * BERTH) ** 2, apart, from_pole)
            on_pole |= apart.dot(apart) < STRIKE**2
        # A touch goes where its robot does, so it is the one manoeuvre that cannot give way.
        position = drone.position + select(busy, move, _round_pole(move, from_pole))
        ready = (kind == TOP) | ((kind == FRONT) & (turn <= 0))
        begins = ~busy & chasing & ready & ((place - position).norm() < REACH)
        touching = jnp.where(begins, TOUCH_TICKS, jnp.maximum(drone.touching - 1, 0))
        return HerdingDrone(
            position, touching, kind, robot, drone.strikes + (on_pole & ~drone.on_pole), on_pole
        )


def _round_pole(move: Vector, from_pole: Vector) -> Vector:
    """The move, or one along the edge of the berth if it would end inside."""
    distance = from_pole.norm()
    outward = from_pole / distance
    along = Vector(-outward.y, outward.x)
    onward = along * jnp.where(along.dot(move) < 0, -1.0, 1.0)
    detour = onward + outward * clip((BERTH - distance) * 20, 0.0, 10.0)
    return select((from_pole + move).norm() < BERTH, detour * (DRONE_SPEED * TICK / detour.norm()), move)


def _picked(values: PerRobot, index: Count) -> Scalar:
    """`values[index]`, in a form that works along a batch."""
    return sum(jnp.where(index == place, value, 0.0) for place, value in enumerate(jnp.unstack(values)))


def _unit(angles: PerRobot) -> Vector:
    return Vector(jnp.cos(angles), jnp.sin(angles))
