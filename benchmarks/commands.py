"""Wall time, cores used and peak memory of whole commands. `speed.py` runs this."""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from airschool.config.names import LEARNERS, TASKS

TRAINED = Path(__file__).parents[1] / "tests/data/trained"
BRIEFLY = "--set learner.iterations=1"
GYM = "import gymnasium; env = gymnasium.{}; env.reset(); env.step(env.action_space.sample())"
ACT = "position=[0, 0, 0], quaternion=[1, 0, 0, 0], velocity=[0, 0, 0], body_rate=[0, 0, 0], target=[0, 0, 1]"


def twice(name, command, again=None):
    """With an empty compile cache, and then with what that left in it. {n} stands for a new name."""
    return name, command, again or command


# For each group: commands that prepare it, and its rows.
GROUPS = {
    "hover": (
        [],
        [
            twice(
                "train",
                "train hover",
                "train hover --seed 1 --vehicle x500 --set learner.learning_rate=0.01 --set "
                "task.reward.jitter=0.2",
            ),
            twice("sweep, 8 seeds", "sweep hover --seeds 8"),
            twice("--help", "--help"),
            twice("list", "list"),
            twice("a mistyped setting", "train hover --set task.dely=0"),
        ],
    ),
    "interfaces": (
        ["train hover"],
        [
            twice("airschool.train", "python import airschool; airschool.train('hover')"),
            twice("evaluate", "evaluate runs/hover"),
            twice("evaluate, 100,000 episodes", "evaluate runs/hover --episodes 100000"),
            twice("fly --gif", "fly runs/hover --gif {n}.gif"),
            twice("stress", "stress runs/hover"),
            twice("report", "report runs/hover"),
            twice("report of herd", f"report {shlex.quote(str(TRAINED / 'herd'))} --out {{n}}.html"),
            twice("distill", "distill runs/hover"),
            *(
                twice(f"export {kind}", f"export runs/hover --format {kind} --out {{n}}")
                for kind in ("c", "onnx", "crazyflie")
            ),
            twice(
                "first pilot.act", f"python import airschool; airschool.load('runs/hover').pilot().act({ACT})"
            ),
            twice("first Gymnasium step", "python " + GYM.format("make('airschool.gym:airschool/Hover-v0')")),
            twice(
                "the same, 4,096 at once",
                "python " + GYM.format("make_vec('airschool.gym:airschool/Hover-v0', 4096)"),
            ),
        ],
    ),
    "fit": (
        [
            f"fly {shlex.quote(str(TRAINED / 'track'))} --csv {seconds}.csv --set task.duration={seconds}"
            for seconds in (60, 600)
        ],
        [
            twice(
                f"vehicle fit, {seconds} s log",
                f"vehicle fit {seconds}.csv --vehicle crazyflie --out {{n}}.toml",
            )
            for seconds in (60, 600)
        ],
    ),
    # The second run of these learns for one iteration, and so shows all that a run costs beside learning.
    "tasks": (
        [],
        [twice(task, f"train {task}", f"train {task} {BRIEFLY}") for task in TASKS if task != "hover"],
    ),
    "learners": (
        [],
        [
            twice(
                f"{learner} on {task}",
                f"train {task} --learner {learner}",
                f"train {task} --learner {learner} {BRIEFLY}",
            )
            for learner in LEARNERS
            if (
                task := {"dqn": "takeoff-classic", "extractor": "adapt", "bptt": "", "distill": ""}.get(
                    learner, "course"
                )
            )
        ],
    ),
    "sizes": (
        ["vehicle new --mass 11 --size 1.3 --thrust 45 --out heavy.toml"],
        [
            twice(changes, f"train hover {changes}")
            for changes in (
                "--set learner.iterations=1000",
                "--set learner.iterations=10000",
                "--set learner.envs=640",
                "--set learner.envs=6400",
                "--set network.widths=250,250 --set learner.learning_rate=0.002",
                "--set network.kind=gru",
                "--set network.kind=spiking",
                "--vehicle heavy.toml",
            )
        ],
    ),
}


def measure(command, folder, cache):
    """Seconds, the mean number of busy cores, and the megabytes of its largest process."""
    command = command.replace("{n}", f"output-{time.time_ns()}")
    code = command.removeprefix("python ")
    arguments = ["-c", code] if code != command else ["-m", "airschool", *shlex.split(command)]
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"AIRSCHOOL_CACHE": cache},
            stdout=log,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        assert os.waitstatus_to_exitcode(status) == (2 if "dely" in command else 0), (command, log.read())
    return seconds, (usage.ru_utime + usage.ru_stime) / seconds, usage.ru_maxrss / 1024


def cell(samples):
    seconds, cores, memory = zip(*samples, strict=True)
    spread = f" ({min(seconds):.3g} to {max(seconds):.3g})" * (len(samples) > 1)
    return f"{statistics.median(seconds):.3g}{spread} | {statistics.median(cores):.1f} | {max(memory):,.0f}"


def time_group(group, rounds):
    preparation, rows = GROUPS[group]
    print(f"| {group} | First, s | Cores | MB | Cached, s | Cores | MB |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        cache = f"{folder}/cache"
        for command in preparation:
            measure(command, folder, cache)
        for name, *both in rows:
            samples = []
            for _ in range(rounds or (5 if group == "hover" else 1)):
                shutil.rmtree(cache, ignore_errors=True)
                samples.append([measure(command, folder, cache) for command in both])
            print(f"| {name} | {' | '.join(map(cell, zip(*samples, strict=True)))} |", flush=True)
