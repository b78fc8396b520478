"""Gymnasium's Pendulum-v1 and CartPole-v1 as airschool tasks: the ground on which learners are compared."""

import jax.numpy as jnp

from airschool import Continuous, Discrete, Task


class Pendulum(Task):
    period, duration = 0.05, 10.0
    actions = Continuous([-2.0], [2.0])

    def reset(self, random):
        return jnp.pi * random.signed(), random.signed()

    def step(self, state, command, random):
        angle, rate = state
        rate = jnp.clip(rate + (15 * jnp.sin(angle) + 3 * command[0]) * self.period, -8, 8)
        return angle + rate * self.period, rate

    def observation(self, state, recall):
        return jnp.stack([jnp.cos(state[0]), jnp.sin(state[0]), state[1]])

    def rewards(self, before, command, after):
        angle = (before[0] + jnp.pi) % (2 * jnp.pi) - jnp.pi
        return {"upright": -(angle**2 + 0.1 * before[1] ** 2 + 0.001 * command[0] ** 2)}


class CartPole(Task):
    period, duration = 0.02, 10.0
    actions = Discrete(2)

    def reset(self, random):
        return tuple(0.05 * random.signed_vector(4))

    def step(self, state, command, random):
        _, speed, angle, rate = state
        push = (20.0 * command - 10 + 0.05 * rate**2 * jnp.sin(angle)) / 1.1
        turning = (9.8 * jnp.sin(angle) - jnp.cos(angle) * push) / (2 / 3 - jnp.cos(angle) ** 2 / 22)
        slopes = speed, push - turning * jnp.cos(angle) / 22, rate, turning
        return tuple(value + self.period * slope for value, slope in zip(state, slopes, strict=True))

    def observation(self, state, recall):
        return jnp.stack(state)

    def rewards(self, before, command, after):
        return {"alive": 1.0}

    def endings(self, state):
        return {"fell": (abs(state[0]) > 2.4) | (abs(state[2]) > jnp.pi / 15)}
