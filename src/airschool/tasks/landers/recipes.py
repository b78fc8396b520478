"""Learner settings for the two landers, and for pursuit."""

from airschool.tasks.recipes import recipe
from airschool.tasks.task import Recipes

_BPTT = recipe(iterations=2000, envs=32, window=100, restart=0.4, learning_rate=0.005, slope_limit=20.0)
# Holding each action for a tenth of a second makes its effect on the landing stand out from the noise.
PPO_RECIPE = recipe(
    repeat=5, iterations=200, critic_widths=(32, 32), discount=0.998, entropy=0.005, learning_rate=0.005
)
RECIPES: Recipes = {
    "bptt": _BPTT | {"practice.guided": True},
    "ppo": PPO_RECIPE,
    "bptt+spiking": {"network.widths": (64, 64), "learner.iterations": 3000},
    "ppo+spiking": {
        "network.widths": (64,),
        "learner.iterations": 1000,
        "learner.horizon": 64,
        "learner.discount": 0.999,
        "learner.trace": 0.98,
        "learner.epochs": 2,
    },
    "ppo+spiking+plain": {"network.whiten": False, "learner.iterations": 2000, "learner.entropy": 0.001},
    "es": recipe(),
    "es+spiking": {"network.widths": (32,)},
    "hill-climb": recipe(),
    **dict.fromkeys(("ddpg", "td3", "sac"), recipe(iterations=1500, discount=0.995)),
}

_CHASING = recipe(
    iterations=6000, envs=24, window=100, restart=0.0, fade=1.0, learning_rate=0.01, slope_limit=5.0
)
_SEEING = {"network.kind": "gru", "network.widths": (48,), "network.channels": 3}
_TRACKING = {
    "network.kind": "mlp",
    "network.widths": (32, 32),
    "network.channels": 0,
    "learner.iterations": 2500,
}
PURSUIT_RECIPES: Recipes = {
    "bptt": _CHASING | _SEEING | {"practice.reward.miss": 100.0, "practice.reward.closing": 3.0},
    "ppo": recipe(iterations=1000, horizon=64, epochs=2, discount=0.985),
    "bptt+plain": {"network.scale_inputs": False},  # The pixels share their weights, so must share a scale.
    "bptt+spot": _TRACKING,
    "bptt+pixels": _TRACKING,
    "bptt+spiking": {
        "learner.learning_rate": 0.016,
        "practice.reward.closing": 3.4,
        "practice.reward.miss": 200.0,
        "network.widths": (128, 64),
        "network.spiking.leak": 0.8,
        "network.spiking.learn_leak": True,
        "network.spiking.recurrent": True,
        "network.spiking.smoothing": 0.8,
        "network.spiking.firing": 0.4,
    },
}
