"""Turn a back-flip, then recover and hold the starting point.

airschool train examples/flip.py:Flip
"""

import jax.numpy as jnp

import airschool
from airschool import Body, Filtered, Flight, Guided, Target, Vector, select

POINT = Vector(0.0, 0.0, 5.0)  # m
FULL_TURN = 2 * jnp.pi


def pitched(earlier, attitude):
    """How far the nose has come up, counted on from an `earlier` angle so that it can pass 180°."""
    vertical = attitude.vertical()
    change = jnp.arctan2(vertical.x, vertical.z) - earlier
    return earlier + (change + jnp.pi) % FULL_TURN - jnp.pi


class Flip(airschool.DroneTask):
    """Success is one backward turn that passes within 25° of upside down, and then holding the point."""

    throw = airschool.Throw(position=0.3, velocity=0.3, tilt=0.2, body_rate=0.3)
    reward = airschool.RewardWeights(alive=20.0, near=0.5, tilt=0.1, spin=0.04)
    recipes = airschool.drone_recipes(iterations=1500, window=120, learning_rate=0.01, slope_limit=5.0)

    # The judge knows how far the drone has really turned.

    def reset(self, random):
        drone = self.drone.reset(random, self.throw.draw(random, POINT))
        return Flight(drone=drone, turned=0.0, was_inverted=False)

    def target(self, state):
        return Target(POINT)

    def step(self, state, command, random):
        after = super().step(state, command, random)
        attitude = after.body.quaternion
        was_inverted = state.was_inverted | (attitude.vertical().z < -0.9)
        return after | {"turned": pitched(state.turned, attitude), "was_inverted": was_inverted}

    def rewards(self, before, command, after):
        return super().rewards(before, command, after) | {
            "flip": -3 * jnp.maximum(abs(FULL_TURN - after.turned) - 0.6, 0.0),
            "sideways": -20 * after.body.quaternion.vertical().y ** 2,  # or it would turn lying on its side
            "too_fast": -0.5 * jnp.maximum(after.body.body_rate.norm() - 20.0, 0.0),  # for a real gyro
        }

    def at_goal(self, state):
        flipped = state.was_inverted & (abs(FULL_TURN - state.turned) < 1.0)
        return flipped & super().at_goal(state)

    # The flight computer keeps its own count, from the attitude that it measures.

    def initial_recall(self):
        return super().initial_recall() | {"turned": 0.0}

    def filter_readings(self, readings, recall):
        return readings | {"turned": pitched(recall.turned, readings.quaternion)}

    def remember(self, recall, readings, command):
        return super().remember(recall, readings, command) | {"turned": readings.turned}

    def observation(self, readings, recall):
        return super().observation(readings, recall) | {
            "left_to_turn": (FULL_TURN - readings.turned) / jnp.pi,
            "body_rate": readings.body_rate * 0.3,  # A flip's rates are far above a hover's.
        }

    def baseline(self):
        def flip_first(readings):
            # Told that it is level, on target and pitching down, the controller pitches up.
            diving = Body(readings.target.position, body_rate=readings.body_rate + Vector(0.0, 24.0, 0.0))
            return select(readings.turned < FULL_TURN - 2.0, readings | diving._asdict(), readings)

        return Filtered(self, Guided(self.drone.baseline(), flip_first))
