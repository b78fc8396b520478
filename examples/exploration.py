"""Why a learner must explore: DQN on `herd-one`, with and without random actions.

Only the game's own rewards are used: +1 for the green edge and -1 for any other. A learner that never
tries anything at random may find that keeping the robot in the arena is safer than driving it out.

python examples/exploration.py [SEEDS [ITERATIONS]]
"""

import argparse
import tempfile

import airschool

parser = argparse.ArgumentParser()
parser.add_argument("seeds", nargs="?", type=int, default=10)
parser.add_argument("iterations", nargs="?", type=int, default=1000)
arguments = parser.parse_args()

for name, first_epsilon in ("epsilon 0", 0.0), ("epsilon from 1 to 0", 1.0):
    print(f"{name}: % of games that end green, over a wrong edge, and with the robot still there")
    settings = {
        "task.shaping": 0.0,
        "task.caution": 0.0,
        "learner.iterations": arguments.iterations,
        "learner.first_epsilon": first_epsilon,
        "learner.last_epsilon": 0.0,
    }
    for seed in range(arguments.seeds):
        with tempfile.TemporaryDirectory() as folder:
            run = airschool.train("herd-one", seed=seed, settings=settings, out=folder)
            score = run.kept("evaluation")["policy"]
        green, wrong = 100 * score["green_exits"], 100 * score["other_exits"]
        print(f"  seed {seed}: {green:5.1f} {wrong:5.1f} {abs(100 - green - wrong):5.1f}", flush=True)
