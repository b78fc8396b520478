"""A task from nothing: hold a hot-air balloon at 100 m with a burner that acts slowly.

airschool train examples/balloon.py:Balloon
"""

from typing import NamedTuple

import jax.numpy as jnp

from airschool import Continuous, Measure, Task


class State(NamedTuple):
    height: float  # m
    climb: float  # m/s
    lift: float  # m/s², beyond its weight


class Balloon(Task):
    period = 1.0  # s between actions
    duration = 120.0
    hold = 20.0  # s for which it must be at the goal when the episode ends
    actions = Continuous(low=[0.0], high=[1.0])  # the burner

    def reset(self, random):
        return State(height=random.uniform(60, 140), climb=random.uniform(-1, 1), lift=0.0)

    def step(self, state, command, random):
        lift = state.lift + 0.1 * (command[0] - 0.5 - state.lift) * self.period
        climb = state.climb + (lift - 0.1 * state.climb + 0.01 * random.normal()) * self.period
        return State(state.height + climb * self.period, climb, lift)

    def observation(self, state, recall):
        return jnp.hstack([state.height, state.climb, state.lift])

    def rewards(self, before, command, after):
        return {"near": 1 / (1 + abs(after.height - 100) / 5)}

    def endings(self, state):
        return {"grounded": state.height <= 0}

    def at_goal(self, state):
        return abs(state.height - 100) < 2

    def measures(self, before, command, after):
        return {"final_error": Measure(abs(after.height - 100), "m")}
