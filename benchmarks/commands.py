"""Wall time and peak memory of whole commands, with an empty compile cache and then with a full one."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

ROUNDS = 5
COMMANDS = {
    "train hover, first time": "train hover",
    "train hover, again": "train hover --seed 1 --vehicle x500",
    "evaluate": "evaluate runs/hover",
    "list": "list",
    "a mistyped setting": "train hover --set task.dely=0",
}


def measure(arguments, folder):
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "airschool", *arguments.split()],
        cwd=folder,
        env=os.environ | {"AIRSCHOOL_CACHE": folder},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == (2 if "dely" in arguments else 0), arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main():
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append([measure(arguments, folder) for arguments in COMMANDS.values()])
    print("| Command | Median (range), s | Peak memory, MB |\n|---|---|---|")
    for name, samples in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        seconds, memory = zip(*samples, strict=True)
        print(
            f"| {name} | {statistics.median(seconds):.2f} "
            f"({min(seconds):.2f} to {max(seconds):.2f}) | {max(memory):.0f} |"
        )


if __name__ == "__main__":
    main()
