"""Train from Python, then fly the policy in its Gymnasium environment."""

import gymnasium

import airschool

pilot = airschool.train("hover").pilot()
env = gymnasium.make("airschool.gym:airschool/Hover-v0")

observation, info = env.reset(seed=0)
terminated = truncated = False
while not (terminated or truncated):
    observation, reward, terminated, truncated, info = env.step(pilot.predict(observation))
print("success" if info["is_success"] else "failure")
