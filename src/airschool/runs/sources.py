"""Where a task comes from: the built-in list, a user's file, or an object."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import inspect
import shlex
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from airschool.core.errors import InputError, unknown
from airschool.rollout.checker import explained
from airschool.runs.names import TASKS, look_up
from airschool.tasks.task import Task

TaskLike: TypeAlias = str | type[Task] | Task


class Origin(NamedTuple):
    """A note of a user's code. It is shown and compared, and never imported."""

    file: str
    sha256: str


class Source(NamedTuple):
    name: str
    task: Task  # as its author set it up: no vehicle or recipe yet
    origin: Origin | None  # None for a built-in task


def built_in(name: str) -> Source:
    return Source(name, look_up("task", name, TASKS)(), None)


def find(task: TaskLike) -> Source:
    if isinstance(task, str):
        file, colon, name = task.rpartition(":")
        if not colon and not task.endswith(".py"):
            return built_in(task)
        task = _load(Path(file or task).expanduser(), name if colon else "")
    kind: Any = task if isinstance(task, type) else type(task)
    if Task not in kind.__mro__:
        raise InputError(
            f"{kind.__name__} is not an airschool task. Subclass `airschool.Task`, or a built-in task. "
            "A plain Gymnasium environment cannot be compiled."
        )
    with explained(f"Making a {kind.__name__}"):
        instance = task if isinstance(task, Task) else kind()
    listed = {entry.where: name for name, entry in TASKS.items()}.get(f"{kind.__module__}:{kind.__name__}")
    return Source(listed, instance, None) if listed else Source(kind.__name__, instance, _origin(kind))


def again(
    path: str | Path, name: str, origin: tuple[str, str] | None, task: TaskLike | None
) -> Source | None:
    """The task given for a folder that was trained on `name`. A built-in one need not be given."""
    if task is None and origin:
        named = shlex.quote(f"{origin[0] or 'FILE.py'}:{name}")
        raise InputError(
            f"The run {path} was trained on a task from outside airschool, and a run never loads code by "
            f"itself. If you trust that code, add --task {named} (in Python, `task=`)."
        )
    if task is None:
        return None
    source = find(task)
    if source.name != name:
        raise InputError(f"The run {path} was trained on {name}, not {source.name}.")
    if origin and source.origin and origin[1] != source.origin.sha256:
        warnings.warn(f"The file of {name} has changed since {path} was trained.", stacklevel=3)
    return source


def _load(file: Path, name: str) -> type:
    if not file.is_file():
        raise InputError(f"There is no file {file}. Give a task as FILE.py:ClassName.")
    module_name = f"airschool_task_{hashlib.sha256(bytes(file.resolve())).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(module_name, file)
    if not spec or not spec.loader:
        raise InputError(f"{file} is not a Python file. Give a task as FILE.py:ClassName.")
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    # As for a script, so that it can import the files beside it.
    sys.path.insert(0, folder := str(file.resolve().parent))
    try:
        with explained(f"Running {file}"):
            spec.loader.exec_module(module)
    finally:
        sys.path.remove(folder)
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module_name
    }
    if not name:
        raise InputError(f"Name the task's class too, as in {file}:{next(reversed(classes), 'MyTask')}.")
    if name not in classes:
        raise unknown("class", name, classes)
    return classes[name]


def _origin(kind: type) -> Origin:
    # A class from a notebook or a prompt has no file.
    with contextlib.suppress(OSError, TypeError):
        file = Path(inspect.getfile(kind)).resolve()
        return Origin(str(file), hashlib.sha256(file.read_bytes()).hexdigest())
    return Origin("", "")
