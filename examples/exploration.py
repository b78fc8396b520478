"""Why a learner must explore: DQN on `herd-classic`, with and without random actions.

The rewards are the original's: +1 for the green edge, -1 for any other, and a little for the time. A learner
that never tries anything at random may find that keeping the robot in the arena is safer than driving it out.

python examples/exploration.py [SEEDS [ITERATIONS]]
"""

import argparse
import statistics
import tempfile

from scipy.stats import mannwhitneyu

import airschool

parser = argparse.ArgumentParser()
parser.add_argument("seeds", nargs="?", type=int, default=20)
parser.add_argument("iterations", nargs="?", type=int, default=300)
arguments = parser.parse_args()


def games_won(first_epsilon, seed):
    settings = {
        "learner.iterations": arguments.iterations,
        "learner.first_epsilon": first_epsilon,
        "learner.last_epsilon": 0.0,
    }
    with tempfile.TemporaryDirectory() as folder:
        run = airschool.train("herd-classic", seed=seed, settings=settings, out=folder)
        score = run.kept("evaluation")["policy"]
    green, wrong = 100 * score["success_rate"], 100 * score["other_exits"]
    print(f"  seed {seed}: {green:5.1f} {wrong:5.1f} {abs(100 - green - wrong):5.1f}", flush=True)
    return green


won = []
for name, first_epsilon in ("epsilon 0", 0.0), ("epsilon from 1 to 0", 1.0):
    print(f"{name}: % of games that end green, over a wrong edge, and with the robot still there")
    won.append([games_won(first_epsilon, seed) for seed in range(arguments.seeds)])
    print(f"  The median seed wins {statistics.median(won[-1]):.1f}%.")
chance = mannwhitneyu(*won).pvalue
print(f"If exploring made no difference, the chance of ranks so far apart would be {chance:.2g}.")
