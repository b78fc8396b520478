"""Learner settings for the two landers."""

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
    "es": recipe(),
    "es+spiking": {"network.widths": (32,)},
    "hill-climb": recipe(),
    **dict.fromkeys(("ddpg", "td3", "sac"), recipe(iterations=1500, discount=0.995)),
}
