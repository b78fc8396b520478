"""The one training loop. It runs a learner's compiled iteration, and keeps the folder up to date."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from airschool.compiling import compiler, devices, memory
from airschool.config.config import Config
from airschool.core.arrays import Scalar
from airschool.core.errors import InputError, TrainingError
from airschool.core.explain import explained
from airschool.core.trees import settled
from airschool.learners.learner import Learner
from airschool.learners.replay import set_apart
from airschool.nets.layers import count_weights
from airschool.nets.policy import Policy
from airschool.rollout.fleet import Metrics
from airschool.runs.checkpoint import Progress
from airschool.runs.folder import Folder, installed_versions
from airschool.tasks.task import Task

BLOCK_SECONDS = 0.25  # between looks at the progress
SAVE_SECONDS = 1.0  # between checkpoints, unless they are slow to write

Watcher = Callable[[Progress, dict[str, float]], None]


class Snapshot(NamedTuple):
    """A consistent moment of training. Only ever replaced whole, so an interrupt cannot split it."""

    state: PyTree
    progress: Progress
    unsaved_rows: list[dict[str, float]]
    trouble: str | None = None  # why the next iteration was thrown away


def iterate(
    learner: Learner, task: Task, replay: PyTree, rest: PyTree, share_done: Scalar
) -> tuple[PyTree, Metrics]:
    before, name = eqx.combine(replay, rest), type(learner).__name__
    with explained(f"{name}.iterate"):
        state, metrics = learner.iterate(task.staged(share_done), before, share_done)
    if _form(state) != _form(before):
        raise InputError(f"{name}.iterate must return a state with the fields, shapes and types of `init`'s.")
    if not {"steps", "episodes", "ending.diverged"} <= metrics.keys():
        raise InputError(f"{name}.iterate must return the metrics of its flights, with any of its own added.")
    state = settled(state)
    weights = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(state.policy)])
    return set_apart(state), metrics | {"finite": jnp.isfinite(weights).all()}


def _form(state: PyTree) -> tuple[object, list[object]]:
    leaves, structure = jax.tree.flatten(state)
    return structure, [(jnp.shape(leaf), jnp.result_type(leaf)) for leaf in leaves]


class Driver:
    """Starts compiling as soon as it is made, so the caller can prepare other things meanwhile."""

    def __init__(self, config: Config, folder: Folder) -> None:
        self._folder = folder
        self._learner, self._task = config.learner, config.practice
        state, progress = config.initial_state(), Progress()
        if checkpoint := folder.checkpoint():
            with folder.reading("checkpoint.safetensors"):
                state, progress = checkpoint.restore(state, "state"), checkpoint.progress
        state = jax.tree.map(lambda leaf: np.asarray(leaf, jnp.result_type(leaf)), state)
        self._now = Snapshot(state, progress, [])
        if not self.finished:
            weights = count_weights(state.policy)
            self._device = devices.for_job(self._learner.device, self._learner.side_by_side, weights)
            memory.check(3 * sum(leaf.nbytes for leaf in jax.tree.leaves(state)), self._device)
            self._program = compiler.prepare(
                iterate,
                self._learner,
                self._task,
                *set_apart(state),
                0.0,
                donate=(2,),
                device=self._device,
                effort="less" if self._learner.quick_compile else "full",
            )

    @property
    def finished(self) -> bool:
        return self._now.progress.iterations >= self._learner.iterations

    @property
    def policy(self) -> Policy:
        return jax.device_get(self._now.state.policy)

    def run(self, watch: Watcher, origins: Mapping[str, object]) -> None:
        """Train to the end. On Ctrl-C, save what has been learned before passing the interrupt on."""
        if self.finished:
            self._describe(**origins)
            return
        program = self._program.result()
        memory.check(memory.needed_by(program), self._device)
        # The device and versions that first train it need not be those that made the folder.
        first = {"device": self._device.device_kind, "versions": installed_versions()}
        self._describe(**origins, **({} if self._now.progress.iterations else first))
        fixed = jax.device_put((self._learner, self._task), self._device)
        next_save, block = time.monotonic() + SAVE_SECONDS, None
        try:
            while not self.finished and not self._now.trouble:
                block = compiler.in_background(self._block, program, fixed, self._now)
                self._now, block = block.result(), None
                if self._now.unsaved_rows:
                    watch(self._now.progress, self._now.unsaved_rows[-1])
                if (started := time.monotonic()) > next_save:
                    self._save()
                    next_save = time.monotonic() + max(SAVE_SECONDS, 20 * (time.monotonic() - started))
        except KeyboardInterrupt:
            if block and jax.tree.leaves(set_apart(self._now.state)[0]):
                self._now = block.result()  # It has overwritten the replay that it started from.
            self._save()
            raise
        self._save()
        if self._now.trouble:
            raise TrainingError(
                f"Training diverged in iteration {self._now.progress.iterations + 1}: {self._now.trouble}. "
                f"The last good policy is kept in {self._folder.path}. Check the reward and the vehicle's "
                "numbers, or lower `learner.learning_rate`."
            )

    def _block(self, program: jax.stages.Compiled, fixed: tuple[Learner, Task], now: Snapshot) -> Snapshot:
        """Iterations are separate calls, so where blocks happen to end cannot change the result."""
        (replay, rest), progress, rows = set_apart(now.state), now.progress, list(now.unsaved_rows)
        started, total = time.perf_counter(), self._learner.iterations
        while progress.iterations < total and progress.seconds - now.progress.seconds < BLOCK_SECONDS:
            (replay, following), arrays = program(*fixed, replay, rest, progress.iterations / total)
            metrics = {name: float(f"{np.asarray(value):.6g}") for name, value in arrays.items()}
            if trouble := _trouble(metrics):
                return Snapshot(eqx.combine(replay, rest), progress, rows, trouble)
            rest = following
            progress = progress._replace(
                iterations=progress.iterations + 1,
                steps=progress.steps + int(arrays["steps"]),
                seconds=now.progress.seconds + time.perf_counter() - started,
            )
            rows.append(_row(progress, metrics))
        return Snapshot(eqx.combine(replay, rest), progress, rows)

    def _save(self) -> None:
        state, progress, rows, trouble = self._now
        with self._saving():
            self._now = Snapshot(state, self._folder.save(state, progress, rows), [], trouble)

    def _describe(self, **changes: object) -> None:
        with self._saving():
            self._folder.describe(**changes)

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TrainingError(
                f"Cannot save to {self._folder.path}: {error.strerror}. Any earlier checkpoint is intact. "
                f"Make room, then run `airschool resume {self._folder.path}`."
            ) from None


def _trouble(metrics: dict[str, float]) -> str | None:
    if metrics["ending.diverged"] > max(1, metrics["episodes"] / 2):
        return "the reward stopped being a finite number in most episodes"
    if not metrics["finite"]:
        return "the weights stopped being finite (a root or length taken at zero has no finite gradient)"
    broken = [name for name, value in metrics.items() if not np.isfinite(value)]
    return f"{broken[0]} stopped being a finite number" if broken else None


def _row(progress: Progress, metrics: dict[str, float]) -> dict[str, float]:
    # A mean over no episodes is left out, so that it cannot be mistaken for a return of zero.
    omitted = ("finite", "steps") if metrics["episodes"] else ("finite", "steps", "return")
    return {
        "iteration": progress.iterations,
        "steps": progress.steps,
        "seconds": round(progress.seconds, 4),
    } | {name: value for name, value in metrics.items() if name not in omitted}
