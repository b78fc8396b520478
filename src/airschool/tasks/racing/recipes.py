"""How a race is learned by default."""

from airschool.tasks.recipes import recipe
from airschool.tasks.task import Recipes

_NETWORK = {"network.widths": (64, 64)}

RECIPES: Recipes = {
    "bptt": _NETWORK
    | recipe(
        iterations=2000,
        envs=24,
        whole_episodes=True,
        optimiser="soap",
        learning_rate=0.003,
        fade=1.0,
        slope_limit=40.0,
        time_gain=0.3,
        retry=0.3,
    ),
    # Another simulator's motors and loop are never quite ours, so it practises on a wider range.
    "bptt+attitude": recipe(learning_rate=0.006, slope_limit=150.0)
    | {"practice.randomise.lag": 0.1, "practice.randomise.inertia": 0.12, "practice.randomise.drag": 0.1},
    # Their simulator can report a touch 7 cm from a pole when the racer is steeply tilted.
    "bptt+lsy": recipe(iterations=4500, envs=32)
    | {"practice.coach.guided": 0.05, "practice.coach.caution": 65.0, "practice.coach.berth": 0.035},
    "bptt+lsy-shuffled": recipe(iterations=3500, envs=24, retry=0.2, slope_limit=60.0)
    | {
        "practice.coach.guided": 0.08,
        "practice.coach.first_caution": 5.0,
        "practice.coach.caution": 14.0,
        "practice.coach.softness": 0.025,
    },
    # Nothing varies from one race to the next, so a few at a time are enough.
    "bptt+split-s": recipe(envs=4, retry=0.0) | {"practice.coach.first_caution": 10.0},
    "ppo": _NETWORK | recipe(iterations=2000, envs=384, horizon=64, epochs=2, minibatches=12),
}
