"""Damages copies of flight logs at random, and checks that reading each ends in a result or a clear error.

    python benchmarks/fuzz_logs.py flight.ulg flight.bbl --seconds 10

It reports tracebacks, hangs, anything printed, streams that break their contract, and the peak of memory.
A case is named by its seed, and `--seed N --cases 1` runs it again. It needs Linux or macOS.
"""

import argparse
import collections
import contextlib
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

from airschool.core.errors import InputError
from airschool.logs.formats import sd_card
from airschool.logs.formats.binary import reader_for

PATIENCE = 10  # s for one case


class Hang(BaseException):
    """Not an Exception, so that no reader can take it for damage."""


def give_up(*_):
    raise Hang


def damaged(content: bytes, rng: random.Random) -> bytes:
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 10, 100])):
        # The start of a log says how to read the rest, so it gets more than its share.
        reach = min(len(data), rng.choice([300, 5000, 100_000, len(data), len(data)]))
        place, size = rng.randrange(reach + 1), rng.choice([1, 2, 4, 8, 64, 512, 4096])
        match rng.choices(["flip", "noise", "fill", "drop", "repeat", "cut"], [6, 2, 2, 2, 1, 0.3])[0]:
            case "flip":
                data[place : place + 1] = [byte ^ 1 << rng.randrange(8) for byte in data[place : place + 1]]
            case "noise":
                data[place : place + size] = rng.randbytes(size)
            case "fill":
                data[place : place + size] = rng.choice([b"\0", b"\xff", b"9"]) * size
            case "drop":
                del data[place : place + size]
            case "repeat":
                data[place:place] = data[place : place + size]
            case "cut":
                del data[place:]
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.2 else data)


def read_sd_card(path: Path) -> list:
    sd_card.decode(path.read_bytes(), str(path))
    return []


@contextlib.contextmanager
def output_to(file):
    """Catches what C code prints too."""
    sys.stdout.flush()
    saved = {number: os.dup(number) for number in (1, 2)}
    for number in saved:
        os.dup2(file.fileno(), number)
    try:
        yield
    finally:
        sys.stdout.flush()
        for number, copy in saved.items():
            os.dup2(copy, number)
            os.close(copy)


def outcome(read, path: Path) -> tuple[str, str]:
    """What became of reading a file, and the details if that is a failure."""
    with tempfile.TemporaryFile() as printed:
        signal.alarm(PATIENCE)
        try:
            with output_to(printed), warnings.catch_warnings(action="error"):
                for log in read(path):
                    for name, (times, values) in log.streams.items():
                        assert len(times) == len(values) and (np.diff(times) > 0).all(), name
                        assert np.isfinite(times).all() and not np.isinf(values).any(), name
            result = "read"
        except InputError:
            result = "refused"
        except Hang:
            return "hang", traceback.format_exc(-3)
        except Exception:
            return "traceback", traceback.format_exc(-3)
        finally:
            signal.alarm(0)
        printed.seek(0)
        text = printed.read(300).decode(errors="replace")
    return ("printed", text) if text else (result, "")


def fuzz(log: Path, seeds: range, seconds: float) -> bool:
    content = log.read_bytes()
    read = read_sd_card if content.startswith(sd_card.MAGIC) else reader_for(log)
    if read is None:
        sys.exit(f"{log} is not a binary flight log.")
    counts, slowest, deadline = collections.Counter(), 0.0, time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / log.name
        for seed in seeds:
            copy.write_bytes(damaged(content, random.Random(seed)))
            start = time.monotonic()
            result, details = outcome(read, copy)
            slowest = max(slowest, time.monotonic() - start)
            counts[result] += 1
            if details and counts[result] <= 3:
                print(f"{log.name}, seed {seed}: {result}\n{details}")
            if time.monotonic() > deadline:
                break
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    tally = ", ".join(f"{count} {result}" for result, count in sorted(counts.items()))
    print(f"{log.name}: {tally}; slowest {slowest:.2f} s; peak memory so far {peak:.0f} MB")
    return set(counts) <= {"read", "refused"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logs", nargs="+", type=Path, help="files; of a ROS 2 bag, give a .db3 or .mcap")
    parser.add_argument("--seconds", type=float, default=10, help="the most to spend on each log")
    parser.add_argument("--cases", type=int, default=1000, help="the most for each log")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)
    seeds = range(options.seed, options.seed + options.cases)
    passed = [fuzz(log, seeds, options.seconds) for log in options.logs]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
