"""Train a recipe on several seeds, and score each policy beside the baseline on 1,000 unseen episodes."""

import argparse
import json
import tempfile
from pathlib import Path

import airschool

EVALUATION_SEED = 2027  # Recipes were tuned on other episodes.


def span(values, form):
    low, high = (format(pick(values), form) for pick in (min, max))
    return low if low == high else f"{low} to {high}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("--learners", nargs="+", default=[None])
    parser.add_argument("--vehicles", nargs="+", default=[None])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--train", type=json.loads, default={}, help="settings for training, as JSON")
    parser.add_argument(
        "--test", type=json.loads, nargs="+", default=[{}], help="settings for scoring, as JSON"
    )
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the runs")
    arguments = parser.parse_args()
    for learner in arguments.learners:
        for vehicle in arguments.vehicles:
            with tempfile.TemporaryDirectory() as scratch:
                runs = [
                    airschool.train(
                        arguments.task,
                        learner=learner,
                        vehicle=vehicle,
                        seed=seed,
                        settings=arguments.train,
                        out=Path(
                            arguments.keep or scratch,
                            "-".join(
                                filter(None, [arguments.task.rpartition(":")[2], learner, vehicle, str(seed)])
                            ),
                        ),
                    )
                    for seed in range(100, 100 + arguments.seeds)
                ]
                seconds = span([run.progress.seconds for run in runs], ".2f")
                print(
                    f"{arguments.task}, {runs[0].config.code.learner.name}, "
                    f"{vehicle or 'default vehicle'}: learned in {seconds} s"
                )
                for settings in arguments.test:
                    report([run.evaluate(seed=EVALUATION_SEED, settings=settings) for run in runs], settings)


def report(results, settings):
    if settings:
        print(f" with {settings}")
    for name in ["success_rate", *results[0]["units"], "mean_return"]:
        policy = span([result["policy"][name] for result in results], ".5g")
        baseline = f"baseline {results[0]['baseline'][name]:.5g}" if results[0]["baseline"] else ""
        print(f"  {name:<18}{policy:<24}{baseline}")
    for name, value in results[0]["network"].items():
        if isinstance(value, int | float):
            print(f"  {name:<22}{span([result['network'][name] for result in results], '.4g')}", flush=True)


if __name__ == "__main__":
    main()
