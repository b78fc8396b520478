"""A run on disk. Whenever the process dies, what is there can be opened and resumed."""

import contextlib
import importlib.metadata
import itertools
import json
import math
import os
import platform
import shutil
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import pydantic
from jaxtyping import PyTree

from airschool.core.errors import InputError
from airschool.core.files import write_atomically
from airschool.core.own_code import Origin
from airschool.runs.checkpoint import Checkpoint, Progress
from airschool.runs.migrations import FORMAT, present_settings

PLAN = "sweep.json"  # A sweep's folder has this in place of run.json.
MAX_DESCRIPTION_BYTES = 1_000_000


def installed_versions() -> dict[str, str]:
    packages = ("airschool", "jax", "equinox", "optax", "numpy")
    return {"python": platform.python_version()} | {
        name: importlib.metadata.version(name) for name in packages
    }


class Description(pydantic.BaseModel):
    """The content of `run.json`."""

    format: int = FORMAT
    task: str
    origin: Origin | None = None  # of a user's task
    learner: str
    learner_origin: Origin | None = None
    network_origin: Origin | None = None  # Its class's name is the setting `network.kind`.
    witness: list[float] | None = None  # of a user's flight computer
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str] = pydantic.Field(default_factory=installed_versions)
    device: str = "cpu"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._description = path / "run.json"
        self._checkpoint = path / "checkpoint.safetensors"
        self._metrics = path / "metrics.jsonl"
        self.teacher = path / "teacher"  # a copy of the run that a student learns from
        self._kept: set[Path] = set()  # the folders that `keep` made
        self._made: list[Path] | None = None  # the folders that `create` made, innermost first

    @staticmethod
    def create(path: Path, description: pydantic.BaseModel, name: str = "run.json") -> Folder:
        """Appears whole or not at all. Of two processes that race for one path, only one gets it."""
        folder, target = Folder(path), path.resolve()
        folder._description = path / name
        draft = target.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            folder._made = [place for place in (target, *target.parents) if not place.exists()]
            if folder._made:
                draft.mkdir(parents=True)
                write_atomically(draft / name, description.model_dump_json(indent=2).encode())
                draft.rename(target)
            elif _is_free(target):
                with folder._description.open("x", encoding="utf-8") as file:
                    file.write(description.model_dump_json(indent=2))
            else:
                raise FileExistsError
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            if os.path.exists(target) and not _is_free(target):  # noqa: PTH110 (`Path.exists` can raise)
                raise Occupied(
                    f"{path} already exists, and is never overwritten. Choose another folder, or carry "
                    f"on a run there with `airschool resume {path}`."
                ) from None
            raise InputError(f"Cannot create {path}: {error.strerror}. Choose another folder.") from None
        return folder

    @staticmethod
    def create_numbered(stem: Path, description: pydantic.BaseModel, name: str = "run.json") -> Folder:
        """The first free one of `stem`, `stem-2`, `stem-3`, …"""
        numbers = itertools.count(2)
        path = stem
        while True:
            with contextlib.suppress(Occupied):
                return Folder.create(path, description, name)
            path = stem.with_name(f"{stem.name}-{next(numbers)}")

    def keep(self, copies: Mapping[str, Path]) -> None:
        """Copy files in, under these names, so that the run needs nothing outside itself."""
        try:
            for name, file in copies.items():
                (self.path / name).parent.mkdir(exist_ok=True)
                self._kept.add(self.path / Path(name).parts[0])
                write_atomically(self.path / name, file.read_bytes())
        except OSError as error:
            self.undo_create()
            raise InputError(f"Cannot copy {error.filename} into {self.path}: {error.strerror}.") from None

    def as_teacher(self) -> dict[str, Path]:
        return {f"teacher/{file.name}": file for file in (self._description, self._checkpoint)}

    def task_files(self) -> dict[str, str]:
        """The settings for which it holds a copy of a file, and where."""
        return {file.name: str(file.resolve()) for file in (self.path / "files").glob("task.*")}

    def undo_create(self) -> None:
        """Take back a run that was refused before it learned anything. Any other is left alone."""
        if self._made is None or self._checkpoint.exists():
            return
        self._description.unlink()
        for copies in self._kept:
            shutil.rmtree(copies, ignore_errors=True)
        (self.path / ".lock").unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # A parent may hold someone else's run by now.
            for place in self._made:
                place.rmdir()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock if this one is killed."""
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another process is training {self.path}. Stop it, or let it finish.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
        with lock:
            yield

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Report a failure to make sense of the file `name` as damage to the run."""
        try:
            yield
        except (OSError, ValueError, RecursionError) as error:
            reason = error.strerror if isinstance(error, OSError) else " ".join(str(error).split())[:300]
            raise InputError(
                f"The run {self.path} is damaged, in {name}: {str(reason).rstrip('.')}. Restore that file "
                "from a copy, or train again."
            ) from None

    def description(self) -> Description:
        if (self.path / PLAN).is_file():
            raise InputError(f"{self.path} is a sweep. Give one of the runs inside it.")
        if not self._description.is_file():
            raise InputError(f"{self.path} is not a run: it has no run.json. Give a folder made by `train`.")
        with self.reading("run.json"):
            if self._description.stat().st_size > MAX_DESCRIPTION_BYTES:
                raise ValueError(f"it is larger than {MAX_DESCRIPTION_BYTES:,} bytes")
            content = json.loads(self._description.read_bytes())
            found = content.get("format") if isinstance(content, dict) else None
            if not isinstance(found, int) or found < 1:
                raise ValueError("it has no format number")
            if found <= FORMAT:
                described = Description.model_validate(content)
                described.settings = present_settings(described.settings, found)
                return described
        raise InputError(
            f"The run {self.path} has format {found}, newer than the {FORMAT} that this airschool reads. "
            "Upgrade airschool."
        )

    def describe(self, **changes: Any) -> None:
        """Bring `run.json` up to date before training, which writes checkpoints of the present format."""
        before = self.description()
        if (now := before.model_copy(update=changes | {"format": FORMAT})) != before:
            write_atomically(self._description, now.model_dump_json(indent=2).encode())

    def checkpoint(self) -> Checkpoint | None:
        with self.reading(self._checkpoint.name):
            return Checkpoint.decode(self._checkpoint.read_bytes()) if self._checkpoint.exists() else None

    def save(self, state: PyTree, progress: Progress, rows: list[dict[str, float]]) -> Progress:
        """Add `rows` after the metrics that `progress` counts, then replace the checkpoint."""
        lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
        with self._metrics.open("ab") as file:
            # Rows past that point were left by a process that died before its checkpoint.
            if file.tell() < progress.metrics_bytes and file.tell():
                lines = b"\n" + lines  # The file was cut short, perhaps within a line.
            start = file.truncate(min(progress.metrics_bytes, file.tell()))
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
        progress = progress._replace(metrics_bytes=start + len(lines))
        write_atomically(self._checkpoint, Checkpoint.of(state, progress).encode())
        return progress

    def metrics(self, progress: Progress, most: int | None = None) -> list[dict[str, float]]:
        """They are only a record, so a line that is damaged or lost is passed over."""
        if not self._metrics.exists():
            return []
        with self.reading(self._metrics.name):
            lines = self._metrics.read_bytes()[: progress.metrics_bytes].splitlines()
        stride = math.ceil(len(lines) / most) if most and lines else 1
        return [row for line in lines[::-stride][::-1] if (row := _row(line))]

    def save_result(self, name: str, result: dict[str, Any]) -> None:
        write_atomically(self.path / f"{name}.json", json.dumps(result, indent=2).encode())

    def result(self, name: str) -> dict[str, Any] | None:
        """Nothing if it is missing or damaged: it can be worked out again from the checkpoint."""
        with contextlib.suppress(OSError, ValueError, RecursionError):
            result = json.loads((self.path / f"{name}.json").read_bytes())
            if isinstance(result, dict):
                return result
        return None


class Occupied(InputError):
    """The folder asked for already holds something."""


def _row(line: bytes) -> dict[str, float] | None:
    with contextlib.suppress(ValueError, RecursionError):
        row = json.loads(line)
        if (
            isinstance(row, dict)
            and "steps" in row
            and all(isinstance(one, int | float) for one in row.values())
        ):
            return row
    return None


def _is_free(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
