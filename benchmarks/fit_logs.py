"""Fit each of your logs with the command, from an empty cache, and print its time, memory and main values."""

import argparse
import json
import os
import subprocess
import sys
import time

SHOWN = "lag, rising", "lag, falling", "delay of the commands", "inertia about x", "inertia about y"


def fitted(log, options):
    command = [sys.executable, "-m", "airschool", "vehicle", "fit", log, *options, "--json"]
    start = time.perf_counter()
    environment = os.environ | {"AIRSCHOOL_CACHE": "off"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
    ) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    cost = f"{time.perf_counter() - start:.1f} s | {usage.ru_maxrss / 1024:.0f} MB"
    if status:
        return f"{cost} | {' '.join(output.split())}"
    values = (json.loads(output)["fit"][name] for name in SHOWN)
    return " | ".join(
        [cost, *("-" if each["standard_error"] is None else f"{each['value']:.3g}" for each in values)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Write other options as --mass=KG.")
    parser.add_argument("logs", nargs="+")
    arguments, options = parser.parse_known_args()
    print(f"| Log | Time | Memory | {' | '.join(SHOWN)} |")
    for log in arguments.logs:
        print(f"| {log.rpartition('/')[2]} | {fitted(log, options)} |", flush=True)


if __name__ == "__main__":
    main()
