"""Learner settings that suit tasks whose features come scaled."""

from typing import Any

from airschool.tasks.task import Recipes

# Sampled gradients cannot feel the last centimetres without the `near` term. Exploration is itself
# jitter, so that cost is lowered.
_SAMPLED = {"practice.reward.near": 2.0, "practice.reward.jitter": 0.05}

# A policy rocks at the edge of what it was trained on, so it practises on more lag and delay than are scored.
_MARGIN = {"practice.imperfections.spare_lag": 0.05, "practice.imperfections.spare_delay": 0.005}

# The observation as it is, with only what can be done to any numbers.
PLAIN = {"network.features": False, "network.scale_inputs": True, "network.whiten": True}

USUAL_RATE = 100.0  # Hz, for which recipes are written
_COUNTS_OF_STEPS, _FACTORS_FOR_A_STEP = ("window", "horizon"), ("fade", "discount", "trace")


def paced(settings: dict[str, Any], pace: float) -> dict[str, Any]:
    """The settings that go by steps, changed to cover the same time at `pace` times the rate."""
    names = {key: key.rpartition(".")[2] for key in settings}
    counts = {key: max(1, round(settings[key] * pace)) for key in settings if names[key] in _COUNTS_OF_STEPS}
    return counts | {
        key: settings[key] ** (1 / pace) for key in settings if names[key] in _FACTORS_FOR_A_STEP
    }


def recipe(**learner: Any) -> dict[str, Any]:
    """These `learner.…` settings, with no running mean on the inputs: it would shift the point to hold."""
    return {"network.scale_inputs": False} | {f"learner.{name}": value for name, value in learner.items()}


def drone_recipes(**bptt: Any) -> Recipes:
    """A recipe for each learner on a `DroneTask`, with these settings for the default one, `bptt`."""
    ppo = recipe(
        iterations=400,
        envs=384,
        horizon=64,
        epochs=2,
        minibatches=12,
        critic_widths=(32, 32),
        discount=0.985,
        trace=0.97,
        entropy=0.005,
    )
    return {
        "bptt": _MARGIN | recipe(**{"envs": 64, "learning_rate": 0.015} | bptt),
        "ppo": _SAMPLED | ppo,
        "ppo+gpu": recipe(iterations=150, envs=8192, horizon=32, minibatches=32),
        **dict.fromkeys(("ddpg", "td3", "sac"), _SAMPLED | recipe(iterations=2000, discount=0.99)),
        **dict.fromkeys(("hill-climb", "es"), recipe()),
    }
