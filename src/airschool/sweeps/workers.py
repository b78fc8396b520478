"""Where trials are trained: in a pool of processes here, or on a Dask cluster."""

import contextlib
import gc
import os
import queue
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from typing import Protocol

import loky
import psutil

from airschool.compiling import devices
from airschool.compiling.compiler import in_background
from airschool.core.errors import InputError, TrainingError
from airschool.sweeps import trial
from airschool.sweeps.trial import Errand

ATTEMPTS = 3  # at a trial whose worker dies
WORKER_BYTES = 1.5e9  # of memory, which sets the default number of processes on a small machine
MAX_WORKERS = 1024

Started = tuple[Future[None], Path]


class Workers(Protocol):
    def slots(self) -> int:
        """How many trials to have under way."""

    def submit(self, path: Path, errand: Errand) -> Future[None]:
        """Finish the trial in the folder `path`."""

    def close(self) -> None: ...


def hire(count: int | None, cluster: str | None) -> Workers:
    if count is not None and not (isinstance(count, int) and 1 <= count <= MAX_WORKERS):
        raise InputError(f"The number of workers must be from 1 to {MAX_WORKERS:,}, not {count!r}.")
    return Cluster(cluster, count) if cluster else Pool(count)


class Pool:
    """Each process is a pool of its own, so that its death takes no other trial with it."""

    def __init__(self, count: int | None) -> None:
        room = max(1, int(psutil.virtual_memory().available / WORKER_BYTES))
        self._count = count or min(loky.cpu_count(), room)
        self._idle: queue.SimpleQueue[loky.ProcessPoolExecutor] = queue.SimpleQueue()
        self._started: list[loky.ProcessPoolExecutor] = []
        self._first: Started | None = None
        self._closed = False

    def slots(self) -> int:
        return self._count

    def submit(self, path: Path, errand: Errand) -> Future[None]:
        job = in_background(self._train, path.resolve(), errand, self._first)
        self._first = self._first or (job, path)
        return job

    def _train(self, path: Path, errand: Errand, first: Started | None) -> None:
        own = {kind: source.argument for kind, source in errand.own.items()}
        for _ in range(ATTEMPTS):
            process = self._free_process()
            with contextlib.suppress(BrokenExecutor):
                process.submit(os.getpid)  # Starts the process, which imports while it waits.
                # The first trial compiles on every core, and leaves its programs in the cache for the rest.
                while first and not (first[0].done() or (first[1] / "metrics.jsonl").exists()):
                    time.sleep(0.05)
                job = process.submit(trial.train, path, own, errand.ranked, errand.accept_changes)
                if not isinstance(job.exception(), BrokenExecutor):
                    self._idle.put(process)
                    return job.result()
        raise TrainingError(f"Its worker died {ATTEMPTS} times, perhaps for lack of memory.")

    def _free_process(self) -> loky.ProcessPoolExecutor:
        if self._closed:
            raise TrainingError("The sweep was stopped.")
        with contextlib.suppress(queue.Empty):
            return self._idle.get_nowait()
        # By default, loky takes the growth from loading JAX for a leak, and restarts after every trial.
        settings = devices.SHARING | {"LOKY_MAX_MEMORY_LEAK_SIZE": str(WORKER_BYTES)}
        process = loky.ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=settings)
        self._started.append(process)
        return process

    def close(self) -> None:
        """A run survives being killed, so there is no need to wait for one."""
        self._closed = True
        for process in self._started:
            process.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the sweep, and do not outlive it."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000)
    threading.Thread(target=watch, daemon=True).start()


class Cluster:
    """Trials travel as bytes, so no disk is shared. Dask itself gives a dead worker's trial to another."""

    def __init__(self, address: str, count: int | None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("This needs the cluster extra. In a clone: pip install '.[cluster]'") from None
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"There is no Dask scheduler at {address} ({error}). Give one such as tcp://HOST:8786."
            ) from None
        self._count, self._address = count, address

    def slots(self) -> int:
        """Asked again and again, because a queue's workers arrive when they will."""
        try:
            threads = sum(self._client.nthreads().values())
        except OSError, RuntimeError, AttributeError:
            raise TrainingError(
                f"The scheduler at {self._address} is gone. Finished trials are kept."
            ) from None
        return self._count or max(1, threads)

    def submit(self, path: Path, errand: Errand) -> Future[None]:
        own = {
            kind: (source.name, Path(source.origin.file).read_bytes())
            for kind, source in errand.own.items()
            if source.origin
        }

        def train() -> None:
            job = self._client.submit(trial.train_copy, trial.pack(path), own, errand.ranked, pure=False)
            trial.unpack(dict(zip(trial.RESULTS, job.result(), strict=True)), path)

        return in_background(train)

    def close(self) -> None:
        self._client.close()
