"""Fly exported `race` policies inside lsy_drone_racing, and score them as its leaderboard does.

Run it with the Python in which your own copy of that project is installed, with ONNX Runtime. It does not
import airschool.
"""

import argparse
import itertools
import os
from pathlib import Path

os.environ["SCIPY_ARRAY_API"] = "1"  # Their simulator needs this before SciPy is imported.

import gymnasium
import lsy_drone_racing
import numpy as np
from gymnasium.wrappers.vector import JaxToNumpy
from lsy_drone_racing.utils import load_config, load_controller

ENTRY = Path(__file__).parents[1] / "examples/lsy_entry.py"


def races(env, entry, config):
    """One in each of their environments, side by side. Returns the step of each pass, or NaN."""
    obs, info = env.reset()
    count, gates = obs["gates_pos"].shape[:2]

    def own(run):
        return {name: values[run] for name, values in obs.items()}

    controllers = [entry(own(run), info, config) for run in range(count)]
    passes, flying, actions = np.full((count, gates), np.nan), np.ones(count, bool), np.zeros((count, 4))
    for step in itertools.count():
        for run in np.flatnonzero(flying):
            actions[run] = controllers[run].compute_control(own(run), info)
        obs, _, terminated, truncated, info = env.step(np.float32(actions))
        passed = (obs["target_gate"] if "target_gate" in obs else obs["n_gates_passed"]) % (gates + 1)
        passes[flying[:, None] & np.isnan(passes) & (passed[:, None] > np.arange(gates))] = step
        flying &= ~(terminated | truncated)
        if not flying.any():
            return passes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="+", metavar="policy.onnx")
    parser.add_argument("--level", type=int, default=2)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    config = load_config(Path(lsy_drone_racing.__file__).parents[1] / f"config/level{arguments.level}.toml")
    config.sim.render, config.env.control_mode = False, "attitude"
    names = "freq", "sensor_range", "control_mode", "track", "disturbances", "randomizations"
    settings = {name: config.env[name] for name in names}
    settings |= {"sim_config": config.sim, "seed": arguments.seed}
    env = JaxToNumpy(gymnasium.make_vec(config.env.id, arguments.runs, **settings))
    for policy in arguments.policies:
        os.environ["POLICY"] = policy
        times = races(env, load_controller(ENTRY), config) / config.env.freq
        passed = np.isfinite(times).sum(axis=1)
        finished = times[passed == times.shape[1]]
        print(
            f"{policy}: {len(finished)} of {len(times)} finished, in {finished[:, -1].mean():.3f} s. Splits: "
            f"{finished.mean(axis=0).round(3)}. Failures by leg: {np.bincount(passed)[: times.shape[1]]}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
