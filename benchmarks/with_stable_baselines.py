"""Stable-Baselines3's PPO on `hover` with thrust and rates, straight from `gymnasium.make`."""

import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

NAME = "airschool.gym:airschool/Hover-v0"
SETTINGS = {"task.control": "rates"}
STEPS = 1_000_000
EPISODES = 1000


def score(model):
    envs = gymnasium.make_vec(NAME, EPISODES, settings=SETTINGS)
    observations, _ = envs.reset(seed=2027)
    returns, flying, survived = np.zeros(EPISODES), np.ones(EPISODES, bool), np.zeros(EPISODES, bool)
    while flying.any():
        observations, rewards, terminated, truncated, _ = envs.step(
            model.predict(observations, deterministic=True)[0]
        )
        returns += rewards * flying
        survived |= truncated & flying
        flying &= ~(terminated | truncated)
    return f"mean return {returns.mean():.0f}, {survived.mean():.1%} stay within 4 m"


def main():
    torch.set_num_threads(1)
    envs = VecNormalize(
        make_vec_env(lambda: gymnasium.make(NAME, settings=SETTINGS), n_envs=16), norm_obs=False
    )
    model = PPO(
        "MlpPolicy",
        envs,
        n_steps=256,
        batch_size=512,
        policy_kwargs={"log_std_init": -1.5},
        seed=0,
        device="cpu",
    )
    print(f"Untrained: {score(model)}", flush=True)
    started = time.perf_counter()
    model.learn(STEPS)
    print(f"After {STEPS:,} steps and {time.perf_counter() - started:.0f} s: {score(model)}")


if __name__ == "__main__":
    main()
