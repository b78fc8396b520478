"""Try every task with every learner and network kind. Each must learn for two iterations, or be refused."""

import argparse
import itertools
import tempfile
import time
import typing
from pathlib import Path

import jax

from airschool import InputError
from airschool.compiling import compiler
from airschool.config.names import LEARNERS, TASKS
from airschool.config.resolving import resolve
from airschool.nets.policy import Architecture
from airschool.runs.driver import Driver
from airschool.runs.folder import Description, Folder

KINDS = typing.get_args(typing.get_type_hints(Architecture)["kind"])


def outcome(task, learner, kind):
    config = resolve(task, learner, None, 0, {"network.kind": kind, "learner.iterations": 2})
    with tempfile.TemporaryDirectory() as scratch:
        description = Description(task=task, learner=learner, seed=0, settings={})
        Driver(config, Folder.create(Path(scratch), description)).run(lambda *_: None, {})
    return "learns"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=[*TASKS])
    options = compiler._options
    compiler._options = lambda effort: options("none")  # There are hundreds of programs to compile.
    for task, learner, kind in itertools.product(parser.parse_args().tasks, LEARNERS, KINDS):
        started = time.perf_counter()
        try:
            found = outcome(task, learner, kind)
        except InputError as error:
            found = f"refused: {error}"
        except Exception as error:
            found = f"FAILED: {type(error).__name__}: {str(error)[:200]}"
        print(f"{task} {learner} {kind} ({time.perf_counter() - started:.1f} s) {found}", flush=True)
        jax.clear_caches()


if __name__ == "__main__":
    main()
