"""The Python interface: `train`, `load`, and the `Run` that both return."""

from __future__ import annotations

import contextlib
import dataclasses
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from airschool.control.controller import Controller
from airschool.core.errors import InputError, TrainingError
from airschool.pictures import curves
from airschool.rollout import diagnosis, evaluation
from airschool.rollout.neural import NeuralController
from airschool.rollout.recording import Recording, record
from airschool.runs import compiler, sources, stress
from airschool.runs.checkpoint import Checkpoint, Progress
from airschool.runs.comparison import Comparison, check_request
from airschool.runs.config import Config, check_seed
from airschool.runs.driver import Driver, Watcher
from airschool.runs.folder import Description, Folder
from airschool.runs.pilot import Pilot
from airschool.runs.sources import TaskLike
from airschool.tasks.task import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EPISODES = 1000
CURVE_POINTS = 1500


class Run:
    """One training run and its folder."""

    def __init__(self, config: Config, folder: Folder) -> None:
        self.config = config
        self._folder = folder

    @staticmethod
    def create(config: Config, out: str | Path | None, teacher: Run | None = None) -> Run:
        """A new, untrained run in `out`, or in the first free one of `runs/TASK`, `runs/TASK-2`, …"""
        config.check_task()
        description = Description(
            task=config.source.name,
            origin=config.source.origin,
            learner=config.learner_name,
            seed=config.seed,
            settings=config.table(),
        )
        if out is None:
            folder = Folder.create_numbered(Path("runs", config.source.name), description)
        else:
            folder = Folder.create(Path(out).expanduser(), description)
        copies = {f"files/task.{name}": file for name, file in config.task.files().items()}
        folder.keep(copies | (teacher._folder.as_teacher() if teacher else {}))
        return _opened(folder, config.source) if copies else Run(config, folder)

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def device(self) -> str:
        """What it was first trained on."""
        return self._folder.description().device

    @property
    def progress(self) -> Progress:
        checkpoint = self._folder.checkpoint()
        return checkpoint.progress if checkpoint else Progress()

    def train(self, watch: Watcher = lambda *_: None) -> dict[str, Any]:
        """Train from the last checkpoint to the end, then evaluate. Returns the evaluation."""
        task = self.config.task
        with self._folder.writing():
            try:
                driver = Driver(self.taught(), self._folder)
                comparison = Comparison(task, NeuralController(task, driver.policy), task.baseline())
                driver.run(watch)
            except InputError:
                self._folder.undo_create()
                raise
            result = comparison.run(NeuralController(task, driver.policy), EPISODES, seed=0)
            result["warnings"] += diagnosis.of_learning(
                self.metrics(CURVE_POINTS), result["policy"]["success_rate"]
            )
            try:
                self._folder.save_result("evaluation", result | {"iterations": self.progress.iterations})
            except OSError as error:
                raise TrainingError(
                    f"The policy is saved in {self.path}, but its evaluation is not: {error.strerror}."
                ) from None
        return result

    def taught(self) -> Config:
        """The config, with the teacher's policy in its learner if this is a student's run."""
        if not self._folder.teacher.exists():
            return self.config
        teacher = _opened(Folder(self._folder.teacher), self.config.source, self._folder).controller().policy
        learner: Any = self.config.learner
        return dataclasses.replace(self.config, learner=dataclasses.replace(learner, teacher=teacher))

    def evaluate(
        self, episodes: int = EPISODES, seed: int = 0, settings: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Score the policy and the baseline on the same unseen episodes.

        `settings` change the world that they fly in, and neither is told about it.
        """
        episodes, seed = check_request(episodes, seed)
        world, policy = self.config.world(settings or {}), self.controller()
        return Comparison(world, policy, self.config.baseline(settings or {}), episodes).run(
            policy, episodes, seed
        )

    def fly(self, seed: int = 0, settings: Mapping[str, Any] | None = None) -> dict[str, np.ndarray]:
        """The first episode that `evaluate` flies with this seed, as named columns."""
        return self.record(seed, settings).columns

    def record(self, seed: int = 0, settings: Mapping[str, Any] | None = None) -> Recording:
        """The same, with its scenes and how it ended."""
        return recorded(self.config.world(settings or {}), self.controller(), check_seed(seed), 0)

    def stress(self) -> dict[str, Any]:
        """How much of each hardship the policy and the baseline bear. The result is kept for the report."""
        result = stress.margins(self.config.task, self.controller()) | {
            "iterations": self.progress.iterations
        }
        with contextlib.suppress(OSError):  # A run that cannot be written to can still be tested.
            self._folder.save_result("stress", result)
        return result

    def kept(self, name: Literal["evaluation", "stress"]) -> dict[str, Any] | None:
        """What the end of training, or `stress`, found for the present policy."""
        result = self._folder.result(name)
        return result if result and result.get("iterations") == self.progress.iterations else None

    def metrics(self, most: int | None = None) -> list[dict[str, float]]:
        """One row for each iteration up to the last checkpoint, or at most `most` rows spread evenly."""
        return self._folder.metrics(self._trained().progress, most)

    def plot(self) -> Figure:
        """The learning curves, as a Matplotlib figure. It needs no screen."""
        from airschool.pictures import figures

        return figures.of(curves.learning(self.metrics(CURVE_POINTS)))

    def _repr_png_(self) -> bytes | None:
        """In a notebook, a run shows as its learning curves under its score."""
        if not self.progress.iterations:
            return None
        figure, picture, result = self.plot(), io.BytesIO(), self.kept("evaluation") or {}
        rates = (
            f"{who} {result[who]['success_rate']:.1%}" for who in ("policy", "baseline") if result.get(who)
        )
        figure.suptitle(f"{self!r}  success: {', '.join(rates) or 'not scored yet'}", parse_math=False)
        figure.savefig(picture, format="png")
        return picture.getvalue()

    def controller(self) -> NeuralController:
        checkpoint = self._trained()
        with self._folder.reading("checkpoint.safetensors"):
            return NeuralController(
                self.config.task, checkpoint.restore(self.config.untrained_policy(), "state.policy")
            )

    def pilot(self) -> Pilot:
        return Pilot(self.controller())

    def _trained(self) -> Checkpoint:
        if checkpoint := self._folder.checkpoint():
            return checkpoint
        raise InputError(
            f"The run {self.path} has no checkpoint yet. Train it with `airschool resume {self.path}`."
        )

    def __repr__(self) -> str:
        return f"<Run {self.config.source.name} by {self.config.learner_name} in {self.path}>"


def recorded(world: Task, controller: Controller, seed: int, episode: int) -> Recording:
    chosen = evaluation.seed_of(seed, episode)
    return Recording.of(compiler.jit(record, effort="none")(world, controller, chosen), world.period)


def train(
    task: TaskLike,
    *,
    learner: str | None = None,
    vehicle: str | Path | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
) -> Run:
    """Train a policy. The arguments are those of `airschool train`; `settings` is its `--set`.

    `task` is a built-in name, `"file.py:Class"`, a task class or a task object.
    """
    run = Run.create(
        Config.resolve(task, learner, vehicle, seed, settings or {}, Path(config) if config else None), out
    )
    run.train()
    return run


def load(path: str | Path, task: TaskLike | None = None) -> Run:
    """Open a run folder. Nothing that it holds or names is executed, so a task of your own is given again."""
    folder = Folder(Path(path).expanduser())
    described = folder.description()
    return _opened(folder, sources.again(path, described.task, described.origin, task))


def _opened(folder: Folder, source: sources.Source | None, files_of: Folder | None = None) -> Run:
    described = folder.description()
    settings = described.settings | (files_of or folder).task_files()
    with folder.reading("run.json"):
        source = source or sources.built_in(described.task)
        config = Config.from_table(source, described.learner, described.seed, settings, "its settings")
    folder.checkpoint()
    return Run(config, folder)
