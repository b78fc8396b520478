"""Stable-Baselines3's PPO, at its default settings, on an unmodified airschool environment."""

import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO

NAME = "airschool.gym:airschool/Hover-v0"
STEPS = 500_000
EPISODES = 1000


def score(model):
    envs = gymnasium.make_vec(NAME, EPISODES)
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
    model = PPO("MlpPolicy", gymnasium.make(NAME), seed=0, device="cpu")
    print(f"Untrained: {score(model)}", flush=True)
    started = time.perf_counter()
    model.learn(STEPS)
    print(f"After {STEPS:,} steps and {time.perf_counter() - started:.0f} s: {score(model)}")


if __name__ == "__main__":
    main()
