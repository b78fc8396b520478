"""Tiny tasks whose best policy and values are known."""

from typing import ClassVar

import jax.numpy as jnp

from airschool.core.actions import Continuous, Discrete
from airschool.nets.sets import Items
from airschool.tasks.task import Task


class Probe(Task):
    period: ClassVar[float] = 1.0
    duration: ClassVar[float] = 5.0
    differentiable: ClassVar[bool] = True
    actions: ClassVar[Continuous] = Continuous([-1.0], [1.0])

    def observation(self, readings, recall):
        return jnp.stack([readings])


class Mirror(Probe):
    """The best action is minus half the observation, which is drawn anew at every step."""

    def reset(self, random):
        return random.signed()

    def step(self, state, command, random):
        return random.signed()

    def rewards(self, before, command, after):
        return {"miss": -((command[0] + before / 2) ** 2)}


class Endless(Probe):
    """Pays 1 for ever. Only the time limit ends it, so its value is 1 / (1 - discount)."""

    def reset(self, random):
        return 0.0

    def step(self, state, command, random):
        return state

    def rewards(self, before, command, after):
        return {"wage": 1.0}


class Doomed(Endless):
    """Pays 1 and terminates, so its value is 1."""

    def endings(self, state):
        return {"doom": True}


class Countdown(Probe):
    """Observes the steps left of 3 or 5, and terminates at none."""

    duration: ClassVar[float] = 100.0

    def reset(self, random):
        return jnp.where(random.signed() > 0, 3.0, 5.0)

    def step(self, state, command, random):
        return state - 1

    def rewards(self, before, command, after):
        return {"wage": 1.0}

    def endings(self, state):
        return {"over": state <= 0}


class Saver(Probe):
    """On seeing 1, an action costs half of what it pays one step later, so the best one is 1."""

    def reset(self, random):
        return 1.0

    def step(self, state, command, random):
        return jnp.where(state > 0.5, (command[0] - 1) / 4, -1.0)

    def rewards(self, before, command, after):
        return {"interest": jnp.where(before > 0.5, -command[0] / 2, 4 * before + 1)}

    def endings(self, state):
        return {"paid": state == -1}


class Chooser(Mirror):
    """The best pair of choices is (0, 2) for a negative observation, and (1, 0) for a positive one."""

    actions: ClassVar[Discrete] = Discrete(2, 3)
    differentiable: ClassVar[bool] = False

    def rewards(self, before, command, after):
        return {"right": 1.0 * (command == jnp.where(before < 0, jnp.array([0, 2]), jnp.array([1, 0]))).sum()}


class EndlessChoice(Endless):
    actions: ClassVar[Discrete] = Discrete(2)


class DoomedChoice(Doomed):
    actions: ClassVar[Discrete] = Discrete(2)


class Echo(Probe):
    """Shows a number at the first step only, and pays for giving half of it at every step."""

    def reset(self, random):
        return random.signed(), True

    def step(self, state, command, random):
        return state[0], False

    def observation(self, readings, recall):
        return jnp.stack([readings[0] * readings[1]])

    def rewards(self, before, command, after):
        return {"miss": -((command[0] - before[0] / 2) ** 2)}


class Picker(Probe):
    """Three things each show a worth, which is paid for choosing it. The first is never there."""

    actions: ClassVar[Discrete] = Discrete(3)

    def reset(self, random):
        return random.signed((3,))

    def step(self, state, command, random):
        return random.signed((3,))

    def observation(self, readings, recall):
        return jnp.append(jnp.stack([jnp.arange(3) > 0, readings], axis=1), 1.0)

    def rewards(self, before, command, after):
        return {"worth": before[command]}

    def items(self):
        return Items(3, 2, 1)
