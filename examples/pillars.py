"""Fly past random pillars to a goal. The tutorial builds this task step by step.

airschool train examples/pillars.py:Pillars
"""

import jax.numpy as jnp

import airschool
from airschool import Flight, Guided, Input, Target, Vector, cylinder

START, GOAL = Vector(0.0, 0.0, 1.5), Vector(10.0, 0.0, 1.5)  # m


class Pillars(airschool.DroneTask):
    """Six pillars stand in the way. Success is holding the goal, never having touched one."""

    radius: float = 0.3  # m, of a pillar
    cruise: float = 1.7  # m/s
    duration = 10.0
    throw = airschool.Throw(position=0.5, velocity=0.5, tilt=0.3)
    reward = airschool.RewardWeights(alive=6.0, position=0.3, near=1.0, spin=0.1)
    recipes = airschool.drone_recipes(iterations=3000, restart=0.15, learning_rate=0.01, slope_limit=10.0)

    def reset(self, random):
        x = jnp.linspace(2.0, 8.5, 6) + random.uniform(-0.1, 0.1, shape=6)
        y = random.uniform(-1.0, 1.0, shape=6)
        drone = self.drone.reset(random, self.throw.draw(random, START))
        return Flight(drone=drone, pillars=Vector(x, y))

    def target(self, state):
        return Target(GOAL)

    def stray_distance(self):
        return 14.0

    def clearances(self, position, pillars):
        """From the drone's rotors to each pillar's surface."""
        return (pillars - position[:2]).norm() - self.radius - 2 * self.drone.vehicle.arm

    def approach(self, position, goal):
        """The velocity of a steady flight that slows down at the goal."""
        return (2 * (goal - position)).limit(self.cruise)

    def endings(self, state):
        hit = self.clearances(state.body.position, state.pillars).min() < 0
        return super().endings(state) | {"hit": hit}

    def rewards(self, before, command, after):
        too_near = jnp.maximum(0.33 - self.clearances(after.body.position, after.pillars), 0.0)
        return super().rewards(before, command, after) | {
            "velocity": -(after.body.velocity - self.approach(after.body.position, GOAL)).norm(0.1),
            "pillars": -200 * jnp.sum(too_near**2),
        }

    def sense(self, state, random):
        pillars = Input(state.pillars, "m", "x and y of each pillar", "world")
        return super().sense(state, random) | {"pillars": pillars}

    def avoidance(self, readings):
        """Two level arrows: straight away from the nearest pillars, and aside from those ahead."""
        offsets = readings.pillars - readings.position[:2]
        away = -offsets / offsets.norm() * jnp.exp(5 * (self.radius + 0.1 - offsets.norm()))
        in_the_way = jnp.exp(-(((offsets.x - 0.5) / 0.7) ** 2) - (offsets.y / 0.45) ** 2)
        aside = -in_the_way * jnp.tanh(20 * offsets.y)
        return Vector(away.x.sum(), away.y.sum(), 0.0), Vector(0.0, aside.sum(), 0.0)

    def observation(self, readings, recall):
        to_body, (away, aside) = readings.quaternion.to_body, self.avoidance(readings)
        return super().observation(readings, recall) | {
            "approach": to_body(self.approach(readings.position, readings.target.position)) * 0.5,
            "away": to_body(away) * 2,
            "aside": to_body(aside) * 2,
        }

    def baseline(self):
        def round_the_pillars(readings):
            away, aside = self.avoidance(readings)
            velocity = self.approach(readings.position, readings.target.position) + 0.7 * away + 3 * aside
            return readings | {"target": Target(readings.position, velocity)}

        return Guided(self.drone.baseline(), round_the_pillars)

    def scene(self, state, command):
        pillars = [cylinder((x, y, 0.0), self.radius, 3.0) for x, y in state.pillars.array()]
        return super().scene(state, command).adding(*pillars)
