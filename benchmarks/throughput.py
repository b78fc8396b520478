"""Steps per second of airschool and of its fastest peer at each job, taking turns on one core."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
# Crazyflow asks for another version of JAX, so it has an environment of its own.
PYTHONS = dict.fromkeys(("crazyflow_physics", "pybullet_single"), HERE.parent / ".peers/bin/python")
JOBS = {
    "physics": ("airschool_physics", "crazyflow_physics", (64, 1024, 8192)),
    "task": ("airschool_task", "l2f_task", (64, 1024, 8192)),
    "gymnasium-vector": ("airschool_vector", "l2f_task", (64, 1024, 8192)),
    "gymnasium-single": ("airschool_single", "pybullet_single", (1,)),
}
ROUNDS = 7


def serve(workload, vehicles):
    command = [PYTHONS.get(workload, sys.executable), HERE / "workloads.py", workload, str(vehicles)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def sample(server):
    print(file=server.stdin, flush=True)
    return next(float(line.split()[1]) for line in server.stdout if line.startswith("rate"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[*JOBS], help=", ".join(JOBS))
    parser.add_argument("--vehicles", type=int, help="only this batch size")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| Job | Vehicles | airschool | Peer | Ratio (range) |\n|---|---|---|---|---|")
    for job in arguments.jobs:
        our_workload, their_workload, sizes = JOBS[job]
        for vehicles in [arguments.vehicles] if arguments.vehicles else sizes:
            with serve(our_workload, vehicles) as ours, serve(their_workload, vehicles) as theirs:
                # The first round waits for both to finish compiling, and is not counted.
                rounds = [(sample(ours), sample(theirs)) for _ in range(ROUNDS + 1)][1:]
            our_rate, their_rate = (statistics.median(rates) / 1e6 for rates in zip(*rounds, strict=True))
            ratios = [our / their for our, their in rounds]
            print(
                f"| {job} | {vehicles:,} | {our_rate:.3g} M "
                f"| {their_workload.split('_')[0]} {their_rate:.3g} M "
                f"| {statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f}) |",
                flush=True,
            )


if __name__ == "__main__":
    main()
