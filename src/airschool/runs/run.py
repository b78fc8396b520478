"""One training run: what can be done with it, and how it is made from its folder."""

import dataclasses
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from airschool.compiling import cache, compiler
from airschool.config.config import Config, Table
from airschool.config.resolving import resolve, usual_network
from airschool.config.sources import LearnerLike, NetworkLike, TaskLike, Trusted
from airschool.control.controller import Controller
from airschool.core import settings as declarations
from airschool.core.errors import InputError, TrainingError, shortage_explained
from airschool.core.random import check_seed
from airschool.export.pilot import Pilot
from airschool.learners.learner import Learner
from airschool.pictures import curves
from airschool.rollout import evaluation
from airschool.rollout.computer import FlightComputer
from airschool.rollout.recording import Recording, record
from airschool.runs import opening
from airschool.runs.checkpoint import Checkpoint, Progress
from airschool.runs.driver import Driver, Watcher
from airschool.runs.folder import Folder
from airschool.runs.opening import Provenance
from airschool.scoring import stress, wording
from airschool.scoring.comparison import Comparison, check_request
from airschool.tasks.task import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from airschool.export.job import Export

EPISODES = 1000
CURVE_POINTS = 1500


class Run:
    """One training run and its folder."""

    def __init__(self, config: Config, folder: Folder, provenance: Provenance) -> None:
        self.config, self._folder, self._provenance = config, folder, provenance

    @staticmethod
    def create(config: Config, out: str | Path | None, teacher: Run | None = None) -> Run:
        """A new, untrained run in `out`, or in the first free one of `runs/TASK`, `runs/TASK-2`, …"""
        config.check()
        description = opening.description_of(config)
        if out is None:
            folder = Folder.create_numbered(Path("runs", description.task), description)
        else:
            folder = Folder.create(Path(out).expanduser(), description)
        copies = {f"files/task.{key}": file for key, file in declarations.files(config.task).items()}
        folder.keep(copies | (teacher._folder.as_teacher() if teacher else {}))
        own = (teacher.config if teacher else config).code.own()
        provenance = Provenance(Trusted({kind: [source] for kind, source in own.items()}))
        return Run(opening.config_of(folder, config.code) if copies else config, folder, provenance)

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

    @property
    def unfinished(self) -> dict[str, int] | None:
        """How far it got, if training has not reached its end."""
        done, wanted = self.progress.iterations, self.config.learner.iterations
        return {"iterations": done, "of": wanted} if done < wanted else None

    @shortage_explained()
    def train(self, watch: Watcher = lambda *_: None) -> dict[str, Any]:
        """Train from the last checkpoint to the end, then evaluate. Returns the evaluation."""
        self.require_unchanged("resumed")
        task = self.config.task
        with self._folder.writing():
            try:
                driver = Driver(self.taught(), self._folder)
                comparison = Comparison(
                    task,
                    FlightComputer(task, driver.policy),
                    self.config.baseline({}),
                    ahead=self.config.learner.quick_compile,
                )
                driver.run(watch, opening.origins(self.config) if self._provenance.changed else {})
            except InputError:
                self._folder.undo_create()
                raise
            self._provenance = self._provenance._replace(changed=())
            computer = FlightComputer(task, driver.policy)
            result = comparison.run(computer, EPISODES, seed=0, metrics=self.metrics(CURVE_POINTS))
            result = self._beside_usual_network(result) | {"unfinished": None}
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
        folder = Folder(self._folder.teacher)
        code = opening.code_of(folder, self._provenance.trusted)
        teacher = Run(opening.config_of(folder, code, self._folder), folder, self._provenance)
        learner: Any = self.config.learner
        return dataclasses.replace(
            self.config, learner=dataclasses.replace(learner, teacher=teacher.controller().policy)
        )

    @shortage_explained()
    def evaluate(
        self,
        episodes: int = EPISODES,
        seed: int = 0,
        settings: Table | None = None,
        watch: Callable[[int, int], None] = lambda *_: None,
        vehicle: str | Path | None = None,
    ) -> dict[str, Any]:
        """Score the policy and the baseline on the same unseen episodes.

        `settings` change the world that they fly in, and neither is told about it. `vehicle` is flown in
        place of the run's own, and only the baseline is told.
        """
        episodes, seed = check_request(episodes, seed)
        config, computer = self.config.flying(vehicle), self.controller()
        comparison = Comparison(
            config.world(settings or {}), computer, config.baseline(settings or {}), episodes
        )
        result = comparison.run(computer, episodes, seed, watch)
        if result["warnings"] and config.vehicle != self.config.vehicle:
            result["warnings"].insert(
                0, "The policy was trained for another vehicle. Train one for this vehicle."
            )
        return self._beside_usual_network(result) | {"unfinished": self.unfinished}

    def _beside_usual_network(self, result: dict[str, Any]) -> dict[str, Any]:
        """A spiking network's work is set against that of the network that the task usually has."""
        if "spikes" not in result["network"] or (usual := usual_network(self.config)).kind == "spiking":
            return result
        built = Learner.untrained(self.config.learner, self.config.task, usual, np.random.default_rng(0))
        work = built.network.findings({})["multiply_adds"]
        return result | {"network": result["network"] | {"mlp_multiply_adds": work}}

    def fly(
        self, seed: int = 0, settings: Table | None = None, vehicle: str | Path | None = None
    ) -> dict[str, np.ndarray]:
        """The first episode that `evaluate` flies with this seed, as named columns."""
        return self.record(seed, settings, vehicle).columns

    def record(
        self, seed: int = 0, settings: Table | None = None, vehicle: str | Path | None = None
    ) -> Recording:
        """The same, with its scenes and how it ended."""
        return recorded(
            self.config.flying(vehicle).world(settings or {}), self.controller(), check_seed(seed), 0
        )

    def stress(self, vehicle: str | Path | None = None) -> dict[str, Any]:
        """How much of each hardship the policy and the baseline bear. On its own vehicle, that is kept."""
        result = stress.margins(self.config.flying(vehicle).task, self.controller())
        result |= {"iterations": self.progress.iterations, "unfinished": self.unfinished}
        if not vehicle:
            self.keep("stress", result)
        return result

    def keep(self, name: str, result: dict[str, Any]) -> None:
        """For the report. A run that cannot be written to can still be tested."""
        try:
            if not self._provenance.changed:
                self._folder.save_result(name, result)
        except OSError as error:
            warnings.warn(f"The result is not kept in {self.path}: {error.strerror}.", stacklevel=3)

    def kept(self, name: str) -> dict[str, Any] | None:
        """What the "evaluation" after training, `stress` or `sitl` found for this policy and task."""
        # Format 1 was scored on another curve through the points of a path's file.
        rescored = self._folder.task_files() and self._folder.description().format == 1
        result = None if self._provenance.changed or rescored else self._folder.result(name)
        if not result or result.get("iterations") != self.progress.iterations:
            return None
        if not wording.can_show(name, result):
            return None
        # Earlier releases set a spiking network against a larger one than the task needs.
        return self._beside_usual_network(result) if name == "evaluation" else result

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
        rates = (f"{who} {result[who]['success_rate']:.1%}" for who in wording.players(result))
        figure.suptitle(f"{self!r}  success: {', '.join(rates) or 'not scored yet'}", parse_math=False)
        figure.savefig(picture, format="png")
        return picture.getvalue()

    def controller(self) -> FlightComputer:
        checkpoint, untrained = self._trained(), self.config.untrained_policy()
        try:
            with self._folder.reading("checkpoint.safetensors"):
                return FlightComputer(self.config.task, checkpoint.restore(untrained, "state.policy"))
        except InputError:
            if not self._provenance.changed:
                raise
            raise InputError(
                f"The policy in {self.path} does not fit {' and '.join(self._provenance.changed)} as it is "
                "now. Restore the file that it was trained with, or train again."
            ) from None

    def pilot(self, baseline: bool = False, vehicle: str | Path | None = None) -> Pilot:
        """The policy or, with `baseline`, the classical controller, which can be given a `vehicle`."""
        self.require_unchanged("flown by a pilot")
        if baseline:
            config = self.config.flying(vehicle)
            return Pilot(
                FlightComputer(config.task, self.config.untrained_policy()), config.pilots_baseline()
            )
        if vehicle:
            raise InputError(
                "A policy cannot be told of another vehicle. Leave `vehicle` out, or train again."
            )
        self.warn_if_unfinished()
        return Pilot(self.controller())

    def export(
        self, format: str, out: str | Path, *, int8: bool = False, observation: bool = False
    ) -> Export:
        """Write the policy into the new or empty folder `out`, as `airschool export` does."""
        from airschool.export import bundle
        from airschool.runs import raptor

        self.require_unchanged("exported")
        about = self.config.about + (", unfinished" if self.unfinished else "")
        out = Path(out).expanduser()
        bundle.check(format, out, int8)
        computer, scores = (
            raptor.student_of(self) if format.lower() == "px4-raptor" else (self.controller(), None)
        )
        with cache.in_use():
            made = bundle.export(computer, about, format, out, int8, observation)
        return made._replace(scores=scores or made.scores)

    def require_unchanged(self, done: str) -> None:
        if self._provenance.changed and not self._provenance.accepted:
            raise InputError(
                f"The code of {' and '.join(self._provenance.changed)} has changed since {self.path} was "
                f"trained, so it cannot be {done}: it may no longer be what was scored. Restore that code, "
                "or train again. If the change is harmless, add --accept-changes (in Python, "
                "`accept_changes=True` to `load`)."
            )

    def warn_if_unfinished(self) -> None:
        if text := wording.unfinished({"unfinished": self.unfinished}):
            warnings.warn(f"{self.path}: {text}", stacklevel=3)

    def _trained(self) -> Checkpoint:
        if checkpoint := self._folder.checkpoint():
            return checkpoint
        raise InputError(
            f"The run {self.path} has no checkpoint yet. Train it with `airschool resume {self.path}`."
        )

    def __repr__(self) -> str:
        return f"<Run {self.config.code.task.name} by {self.config.code.learner.name} in {self.path}>"


def recorded(world: Task, controller: Controller, seed: int, episode: int) -> Recording:
    chosen = evaluation.seed_of(seed, episode)
    return Recording.of(compiler.jit(record, effort="none")(world, controller, chosen), world.period)


def train(
    task: TaskLike,
    *,
    learner: LearnerLike | None = None,
    vehicle: str | Path | None = None,
    seed: int | None = None,
    settings: Table | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
) -> Run:
    """Train a policy. The arguments are those of `airschool train`; `settings` is its `--set`.

    `task` and `learner` are each a built-in name, `"file.py:Class"`, a class or an object. The setting
    `network.kind` takes the first three too.
    """
    run = Run.create(resolve(task, learner, vehicle, seed, settings, Path(config) if config else None), out)
    run.train()
    return run


def load(
    path: str | Path,
    task: TaskLike | None = None,
    *,
    learner: LearnerLike | None = None,
    network: NetworkLike | None = None,
    accept_changes: bool = False,
) -> Run:
    """Open a run folder. Nothing that it holds or names is executed, so code of your own is given again."""
    return open_run(
        path, Trusted({"task": [task], "learner": [learner], "network": [network]}), accept_changes
    )


def open_run(path: str | Path, trusted: Trusted, accept_changes: bool = False) -> Run:
    folder = Folder(Path(path).expanduser())
    config = opening.config_of(folder, opening.code_of(folder, trusted))
    opening.require_same_values(config, folder)
    changed = opening.changes(folder, config)
    if changed and not accept_changes:
        warnings.warn(
            f"The code of {' and '.join(changed)} has changed since {path} was trained. The run keeps its "
            "own settings.",
            stacklevel=3,
        )
    folder.checkpoint()
    return Run(config, folder, Provenance(trusted, changed, accept_changes))
