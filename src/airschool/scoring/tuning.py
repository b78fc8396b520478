"""Choosing among a baseline's tunings, on episodes that are not those of the evaluation."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from airschool.compiling import compiler
from airschool.control.controller import Controller
from airschool.core.random import Seed, generator_for
from airschool.rollout import evaluation
from airschool.tasks.task import Task

EPISODES = 128


def tuned_baseline(task: Task) -> Controller | None:
    """Of the baseline's `variants`, the one with the best mean return."""
    baseline = task.baseline()
    if not baseline or not (variants := baseline.variants()):
        return baseline
    seeds = Seed.drawn(generator_for("training", 0), (EPISODES,))
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *variants)
    return variants[int(np.argmax(compiler.jit(_mean_returns, "less")(task, stacked, seeds)))]


def _mean_returns(task: Task, variants: Controller, seeds: Seed) -> Float[Array, " variants"]:
    starts = evaluation.begin(task, seeds)
    return jax.lax.map(lambda variant: jnp.mean(evaluation.fly(task, variant, starts).total_reward), variants)
