"""Bring a swinging load, which hangs on a rope, to rest at a point.

airschool train examples/slung_load.py:SlungLoad
"""

import jax.numpy as jnp

import airschool
from airschool import Flight, Input, Measure, Shape, Target, Vector, rows

GOAL, UP = Vector(0.0, 0.0, 4.0), Vector(0.0, 0.0, 1.0)
GRAVITY, STIFFNESS, DAMPING = 9.81, 1600.0, 40.0  # m/s²; the rope's N/m and N s/m, for each kg of load


class SlungLoad(airschool.DroneTask):
    """Success is the load's staying within 5 cm of the goal, at under 0.1 m/s, for the last second."""

    rope: float = 0.5  # m
    load: float = 0.2  # of the vehicle's mass
    duration = 8.0
    throw = airschool.Throw(tilt=0.3, velocity=0.5)
    reward = airschool.RewardWeights(alive=3.0, position=0.3, velocity=0.05)
    recipes = airschool.drone_recipes(iterations=1000, window=120, restart=0.15, slope_limit=5.0)

    def reset(self, random):
        body = self.throw.draw(random, GOAL + UP * self.rope)
        hanging = Vector(*random.uniform(-0.6, 0.6, shape=2), -1.0)  # up to 40° from straight down
        position = body.position + hanging * (self.rope / hanging.norm())
        drone = self.drone.reset(random, body)
        return Flight(drone=drone, load_position=position, load_velocity=body.velocity)

    def target(self, state):
        return Target(GOAL + UP * (self.rope + GRAVITY / STIFFNESS))

    def step(self, state, command, random):
        rope = state.body.position - state.load_position
        along = rope / rope.norm()
        stretch, stretching = rope.norm() - self.rope, along.dot(state.body.velocity - state.load_velocity)
        pull = along * jnp.maximum(STIFFNESS * stretch + DAMPING * stretching, 0.0) * (stretch > 0)  # if taut
        force = -pull * self.load * self.drone.vehicle.mass
        velocity = state.load_velocity + (pull - UP * GRAVITY) * self.period
        return state | {
            "drone": self.drone.step(state.drone, command, random, force),
            "load_position": state.load_position + velocity * self.period,
            "load_velocity": velocity,
        }

    def rewards(self, before, command, after):
        return super().rewards(before, command, after) | {
            "load_position": -(after.load_position - GOAL).norm(0.01),
            "load_velocity": -0.3 * after.load_velocity.norm(0.05),
        }

    def at_goal(self, state):
        return ((state.load_position - GOAL).norm() < self.tolerance) & (state.load_velocity.norm() < 0.1)

    def measures(self, before, command, after):
        return {"final_error": Measure((after.load_position - GOAL).norm(), "m")}

    def sense(self, state, random):
        position = state.load_position + random.noise_vector() * self.drone.noise.position
        velocity = state.load_velocity + random.noise_vector() * self.drone.noise.velocity
        return super().sense(state, random) | {
            "load_position": Input(position, "m", "where the load is", "world"),
            "load_velocity": Input(velocity, "m/s", "how fast it moves", "world"),
        }

    def observation(self, readings, recall):
        to_body = readings.quaternion.to_body
        return super().observation(readings, recall) | {
            "swing": to_body((readings.load_position - readings.position) / self.rope + UP) * 2,
            "swing_velocity": to_body(readings.load_velocity - readings.velocity),
        }

    def baseline(self):
        def follow_the_swing(readings):
            swing = readings.load_position + UP * self.rope - readings.position
            swinging = readings.load_velocity - readings.velocity
            return readings | {"target": Target(readings.target.position + 0.4 * swing, 0.15 * swinging)}

        return airschool.Guided(self.drone.baseline(), follow_the_swing)

    def scene(self, state, command):
        rope = Shape(rows(state.body.position, state.load_position), width=1.0)
        load = Shape(rows(state.load_position), "dots", "red", 10.0, trail=True)
        return super().scene(state, command).adding(rope, load)
