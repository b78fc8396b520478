"""The course's two agents that do not learn, on 1,000 episodes: what a learner has to beat."""

import gymnasium
import numpy as np

EPISODES = 1000
generator = np.random.default_rng(0)
AGENTS = {
    "random agent": lambda: generator.normal(450, 25, (EPISODES, 1)) + generator.normal(0, 1, (EPISODES, 4)),
    "constant hover command": lambda: np.full((EPISODES, 4), 403.92991),
}

if __name__ == "__main__":
    envs = gymnasium.make_vec("airschool.gym:airschool/Course-v0", EPISODES)
    for name, agent in AGENTS.items():
        envs.reset(seed=2027)
        returns, successes, flying = np.zeros(EPISODES), 0, np.ones(EPISODES, bool)
        while flying.any():
            _, rewards, terminated, truncated, info = envs.step(agent())
            returns += rewards * flying
            successes += (info.get("is_success", False) & flying).sum()
            flying &= ~(terminated | truncated)
        print(f"{name}: {successes / EPISODES:.1%} succeed, mean return {returns.mean():.0f}")
