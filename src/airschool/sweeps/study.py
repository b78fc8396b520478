"""The Python interface to sweeps. A sweep's folder is its whole record, so it can always be resumed."""

import concurrent.futures
import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from airschool.config import sources
from airschool.config.config import same_reward
from airschool.config.sources import Kind, Source, Trusted
from airschool.core import files, tables
from airschool.core.errors import AirschoolError, InputError, TrainingError
from airschool.core.files import write_atomically
from airschool.report import page
from airschool.runs import opening
from airschool.runs.folder import PLAN, Folder
from airschool.runs.run import Run, open_run
from airschool.sweeps import summary
from airschool.sweeps.plan import FORMAT, Plan, check_size, grid_points, plain, search_space
from airschool.sweeps.trial import Errand
from airschool.sweeps.workers import Workers, hire

MAX_PLAN_BYTES = 50_000_000
REPORTED_RUNS = 64

Trial = tuple[int, int]  # the place of its point, and its seed
Watcher = Callable[[Path, str | None, int, int], None]  # its folder, why it failed, trials ended, and in all


def sweep(
    task: str,
    *,
    seeds: int = 3,
    grid: Mapping[str, Sequence[Any]] | None = None,
    search: Mapping[str, Sequence[Any] | str] | None = None,
    points: int = 20,
    maximise: str | None = None,
    minimise: str | None = None,
    learner: str | None = None,
    vehicle: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    watch: Watcher = lambda *_: None,
    started: Callable[[Path], None] = lambda _: None,
) -> dict[str, Any]:
    """Train many runs and sum them up. The arguments are those of `airschool sweep`."""
    if not isinstance(task, str):
        raise InputError('Other processes load the task, so give it by name or as "FILE.py:Class".')
    if (grid and search) or (maximise and minimise):
        raise InputError("Choose one of grid and search, and one of maximise and minimise.")
    named = {key: value for key, value in {"learner": learner, "vehicle": vehicle}.items() if value}
    fixed = (tables.read_toml(Path(config)) if config else {}) | tables.flatten(settings or {}) | named
    tried = [] if search else grid_points(grid or {}, seeds)
    check_size(size := len(tried) or points, seeds)
    if "seed" in (grid or search or {}):
        raise InputError("Seeds are varied by giving their number: --seeds N.")
    source = sources.find("task", task)
    plan = Plan(
        task=source.name,
        origin=source.origin,
        fixed={key: plain(value) for key, value in fixed.items()},
        seeds=seeds,
        space=search_space(search or {}),
        size=size,
        points=tried,
        objective=minimise or maximise or "success_rate",
        minimise=bool(minimise),
    )
    own = {text: sources.find(kind, text) for text, kind in plan.named_code().items()}
    plan = plan.checked(source, own)
    with contextlib.closing(hire(workers, cluster)) as hired:
        if out is None:
            folder = Folder.create_numbered(Path("runs", f"{source.name}-sweep"), plan, PLAN)
        else:
            folder = Folder.create(Path(out).expanduser(), plan, PLAN)
        folder.keep({plan.copy_of(file): Path(file).expanduser() for file in plan.files})
        started(folder.path)
        return Study(folder, plan, source, own).finish(hired, watch)


def resume_sweep(
    path: str | Path,
    task: str | None = None,
    *,
    learner: str | Sequence[str] = (),
    network: str | Sequence[str] = (),
    accept_changes: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    watch: Watcher = lambda *_: None,
) -> dict[str, Any]:
    """Train the trials that are unfinished or have failed. Code of your own is given again."""
    folder = Folder(Path(path).expanduser())
    content = files.read_bytes(folder.path / PLAN, MAX_PLAN_BYTES)
    with folder.reading(PLAN):
        plan = Plan.model_validate_json(content)
    if plan.format > FORMAT:
        raise InputError(f"The sweep {path} has a format newer than this airschool reads. Upgrade airschool.")
    learners, networks = ([given] if isinstance(given, str) else given for given in (learner, network))
    trusted = Trusted({"task": [task], "learner": learners, "network": networks})
    source = trusted.source("task", plan.task, plan.origin, folder.path)
    own = {
        text: trusted.source(code.kind, code.name, code.origin, folder.path)
        for text, code in plan.code.items()
    }
    for now, origin in (source, plan.origin), *((own[text], code.origin) for text, code in plan.code.items()):
        if now.origin and origin and now.origin.differs_from(origin) and not accept_changes:
            raise InputError(
                f"The code of {now.name} has changed since {path} began, so its trials would not be alike. "
                "Restore that code, or start a new sweep. If the change is harmless, add --accept-changes."
            )
    with contextlib.closing(hire(workers, cluster)) as hired:
        return Study(folder, plan, source, own, accept_changes).finish(hired, watch)


class Study:
    def __init__(
        self,
        folder: Folder,
        plan: Plan,
        source: Source,
        own: Mapping[str, Source],
        accept_changes: bool = False,
    ) -> None:
        self._folder, self._plan, self._source, self._own = folder, plan, source, own
        self._accept_changes = accept_changes
        self._ended: dict[Trial, str | None] = {}  # with the reason for any failure
        given: dict[Kind, list[Source]] = {"task": [source]}
        for text, code in plan.code.items():
            given.setdefault(code.kind, []).append(own[text])
        self._trusted = Trusted(given)

    def finish(self, workers: Workers, watch: Watcher) -> dict[str, Any]:
        try:
            with self._folder.writing():
                self._train(workers, watch)
                return self._sum_up()
        except OSError as error:
            raise TrainingError(
                f"Cannot save to {self._folder.path}: {error.strerror}. Finished trials are kept."
            ) from None

    def _train(self, workers: Workers, watch: Watcher) -> None:
        waiting, running = self._unfinished(), dict[concurrent.futures.Future[None], Trial]()
        while len(self._ended) < (total := self._plan.size * self._plan.seeds):
            if len(running) < workers.slots() and (trial := next(waiting, None)):
                running[self._start(trial, workers)] = trial
                continue
            done, _ = concurrent.futures.wait(running, 1, concurrent.futures.FIRST_COMPLETED)
            for job in done:
                trial, error = running.pop(job), job.exception()
                self._ended[trial] = _reason(error) if error else None
                watch(self._trial(*trial).path, self._ended[trial], len(self._ended), total)

    def _unfinished(self) -> Iterator[Trial]:
        """A search's point is proposed only when a worker is free for it, to draw on all that is known."""
        plan = self._plan
        for place in range(len(plan.points)):
            for seed, folder in enumerate(self._trials(place)):
                if summary.is_finished(folder):
                    self._ended[place, seed] = None
        return (
            (place, seed)
            for place in map(self._planned, range(plan.size))
            for seed in range(plan.seeds)
            if (place, seed) not in self._ended
        )

    def _planned(self, place: int) -> int:
        if place == len(self._plan.points):
            from airschool.sweeps.search import propose

            self._plan.points.append(propose(self._plan, [*map(self._merit, range(place))]))
            write_atomically(self._folder.path / PLAN, self._plan.model_dump_json(indent=2).encode())
        return place

    def _start(self, trial: Trial, workers: Workers) -> concurrent.futures.Future[None]:
        (place, seed), plan = trial, self._plan
        path, point = self._trial(place, seed).path, plan.points[place]
        try:
            if not path.exists():
                first = self._trial(0, 0)
                sibling = first.description().settings if plan.format == 1 and first.path.exists() else None
                Run.create(
                    plan.config(self._source, self._own, point, seed, self._folder.path, sibling), path
                )
            code = opening.code_of(Folder(path), self._trusted)
        except InputError as error:
            refused = concurrent.futures.Future[None]()
            refused.set_exception(error)
            return refused
        return workers.submit(path, Errand(code.own(), plan.size > 1, self._accept_changes))

    def _trial(self, place: int, seed: int) -> Folder:
        return Folder(self._folder.path / f"point-{place + 1}-seed-{seed}")

    def _trials(self, place: int) -> list[Folder]:
        return [self._trial(place, seed) for seed in range(self._plan.seeds)]

    def _first_trials(self) -> list[Folder]:
        return [trial for place in range(self._plan.size) if (trial := self._trial(place, 0)).path.exists()]

    def _opened(self, path: str | Path) -> Run:
        return open_run(path, self._trusted, self._accept_changes)

    def _merit(self, place: int) -> float | None:
        ended = all((place, seed) in self._ended for seed in range(self._plan.seeds))
        return summary.merit(self._plan, self._trials(place)) if ended else None

    def _sum_up(self) -> dict[str, Any]:
        plan, report = self._plan, self._folder.path / "report.html"
        if plan.same_reward is None:
            plan.same_reward = same_reward(
                [self._opened(trial.path).config.task for trial in self._first_trials()]
            )
        ranked = sorted(range(plan.size), key=lambda place: -summary.merit(plan, self._trials(place)))
        points = [summary.of_point(plan, place, self._trials(place)) for place in ranked]
        shown = [run for point in points for run in point["runs"]][:REPORTED_RUNS]
        result = {
            "path": str(self._folder.path),
            "seeds": plan.seeds,
            "objective": summary.objective(plan),
            "same_reward": plan.same_reward,
            "points": points,
            "failures": {
                str(self._trial(place, seed).path): reason
                for (place, seed), reason in sorted(self._ended.items())
                if reason is not None
            },
            "report": str(report) if shown else None,
        }
        write_atomically(self._folder.path / "summary.json", json.dumps(result, indent=2).encode())
        if shown:
            runs = [*map(self._opened, shown)]
            write_atomically(report, page.render(runs).encode(errors="replace"))
        return result


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, AirschoolError) else f"{type(error).__name__}: {error}"
