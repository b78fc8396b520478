"""airschool and its fastest peer at each job, taking turns on one core. `speed.py` runs this."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
# These peers ask for other versions of JAX or NumPy, so they have environments of their own.
PYTHONS = {
    peer: HERE.parent / ".peers" / folder / "bin/python"
    for peer, folder in {"crazyflow": "simulators", "pybullet": "simulators", "rejax": "rejax"}.items()
}
JOBS = {
    "physics": ("workloads.py", "airschool_physics", "crazyflow_physics", (64, 1024, 8192)),
    "task-step": ("workloads.py", "airschool_task", "l2f_task", (64, 1024, 8192)),
    "gymnasium-vector": ("workloads.py", "airschool_vector", "l2f_task", (64, 1024, 8192)),
    "gymnasium-single": ("workloads.py", "airschool_single", "pybullet_single", (1,)),
    "pilot": ("workloads.py", "airschool_pilot", "raptor_pilot", (1, 1024)),
    "learning": (
        "learning.py",
        "airschool_learning",
        "rejax_learning",
        ("ppo, 1 env", "ppo, 64 envs", "td3", "sac", "dqn"),
    ),
    "time-to-score": ("learning.py", "airschool_score", "rejax_score", ("ppo", "td3", "sac", "dqn")),
}
ROUNDS = 7


def serve(script, workload, size):
    command = [PYTHONS.get(workload.split("_")[0], sys.executable), HERE / script, workload, str(size)]
    core = {max(os.sched_getaffinity(0))}
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, core),
    )


def sample(server):
    print(file=server.stdin, flush=True)
    return next(float(line.split()[1]) for line in server.stdout if line.startswith("rate"))


def compare(job):
    script, our_workload, their_workload, sizes = JOBS[job]
    print(f"| {job} | airschool | {their_workload.split('_')[0]} | Ratio (range) |\n|---|---|---|---|")
    for size in sizes:
        with serve(script, our_workload, size) as ours, serve(script, their_workload, size) as theirs:
            # The first round waits for both to finish compiling, and is not counted.
            rounds = [(sample(ours), sample(theirs)) for _ in range(ROUNDS + 1)][1:]
        rates = map(statistics.median, zip(*rounds, strict=True))
        shown = (
            f"{1 / rate:.2f} s" if job == "time-to-score" else f"{float(f'{rate:.3g}'):,.0f}/s"
            for rate in rates
        )
        ratios = [our / their for our, their in rounds]
        spread = f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
        print(f"| {size} | {' | '.join(shown)} | {spread} |", flush=True)
