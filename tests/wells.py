"""A task for sweeps that compiles in a moment. It is loaded from this file, as a user's task is."""

import os
import signal
from pathlib import Path
from typing import ClassVar

import jax.numpy as jnp

import airschool


class Well(airschool.Task):
    """The miss is least with `offset` at 0.3. A `pull` near the largest float makes the reward infinite."""

    offset: float = 0.3
    pull: float = 1.0
    fuse: str = airschool.setting("", "A file. The worker that finds it removes it, and dies.")

    period: ClassVar = 1.0
    duration: ClassVar = 2.0
    differentiable: ClassVar = True
    actions: ClassVar = airschool.Continuous([-1.0], [1.0])
    recipes: ClassVar = {
        "bptt": {"learner.iterations": 60, "learner.window": 2, "learner.learning_rate": 0.1}
        | {"learner.quick_compile": True, "network.kind": "linear"}
    }

    def practice(self):
        if self.fuse and Path(self.fuse).exists() and os.environ.get("WELL_OWNER") != str(os.getpid()):
            if Path(self.fuse).read_text() == "once":
                Path(self.fuse).unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return self

    def reset(self, random):
        return random.signed()

    def step(self, state, command, random):
        return state / 2 - command[0]

    def observation(self, readings, recall):
        return jnp.stack([readings])

    def rewards(self, before, command, after):
        return {"near": -self.pull * (after**2 + 1)}

    def at_goal(self, state):
        return abs(state) < 0.05

    def measures(self, before, command, after):
        return {"miss": airschool.Measure(abs(after) + abs(self.offset - 0.3), "m", "last")}
