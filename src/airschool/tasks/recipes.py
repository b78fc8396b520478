"""Learner settings that suit the multirotor tasks."""

from typing import Any

# Their observations come scaled, and a running mean would shift the point that they are to hold.
_SCALED = {"network.scale_inputs": False}

# Sampled gradients cannot feel the last centimetres without the `near` term. Exploration is itself
# jitter, so that cost is lowered.
_SAMPLED = _SCALED | {"task.reward.near": 2.0, "task.reward.jitter": 0.05}

_PPO = {
    "iterations": 400,
    "envs": 384,
    "horizon": 64,
    "epochs": 2,
    "minibatches": 12,
    "critic_widths": (32, 32),
    "discount": 0.985,
    "trace": 0.97,
    "entropy": 0.005,
}


def recipes(**bptt: Any) -> dict[str, dict[str, Any]]:
    """A recipe for each learner, with a task's own settings for the default one, `bptt`."""

    def learner(settings: dict[str, Any]) -> dict[str, Any]:
        return {f"learner.{name}": value for name, value in settings.items()}

    return {
        "bptt": _SCALED | learner({"envs": 64, "learning_rate": 0.015} | bptt),
        "ppo": _SAMPLED | learner(_PPO),
        **dict.fromkeys(("ddpg", "td3", "sac"), _SAMPLED | learner({"iterations": 2000, "discount": 0.99})),
        **dict.fromkeys(("hill-climb", "es"), _SCALED),
    }
