"""Where a task, a learner or a network comes from: the built-in lists, a user's file, or a class."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from airschool.config.names import LEARNERS, TASKS, Entry, look_up
from airschool.core import own_code
from airschool.core.errors import InputError, unknown
from airschool.core.explain import explained
from airschool.core.own_code import Origin
from airschool.learners.learner import Learner
from airschool.nets.layers import Network
from airschool.tasks.task import Task

type Kind = Literal["task", "learner", "network"]
type TaskLike = str | type[Task] | Task
type LearnerLike = str | type[Learner] | Learner
type NetworkLike = str | type[Network]

_BASES: dict[Kind, type] = {"task": Task, "learner": Learner, "network": Network}
_LISTS: dict[Kind, dict[str, Entry]] = {"task": TASKS, "learner": LEARNERS, "network": {}}


class Source(NamedTuple):
    name: str
    template: Any  # a task or learner as its author set it up, with no recipe yet; or a network's class
    origin: Origin | None  # None for a built-in one

    @property
    def argument(self) -> str:
        """What names it to a command, or to another process."""
        return f"{self.origin.file or 'FILE.py'}:{self.name}" if self.origin else self.name


class Code(NamedTuple):
    """The classes that a run is made with. A built-in network is only a setting."""

    task: Source
    learner: Source
    network: Source | None = None

    def own(self) -> dict[Kind, Source]:
        return {kind: source for kind, source in zip(_BASES, self, strict=True) if source and source.origin}


def is_own(given: object) -> bool:
    """Whether it stands for code, and is not a built-in name."""
    return not isinstance(given, str) or ":" in given or given.endswith(".py")


def built_in(kind: Kind, name: str) -> Source:
    return Source(name, look_up(kind, name, _LISTS[kind])(), None)


def find(kind: Kind, given: Any) -> Source:
    """This runs any file that `given` names, so it must come from the user, and never from a folder."""
    if isinstance(given, Source):
        return given
    if not is_own(given):
        return built_in(kind, given)
    if isinstance(given, str):
        given = _class_in_file(kind, given)
    cls = given if isinstance(given, type) else type(given)
    if not issubclass(cls, _BASES[kind]):
        hint = " A plain Gymnasium environment cannot be compiled." if kind == "task" else ""
        raise InputError(
            f"{cls.__name__} is not an airschool {kind}. Subclass `airschool.{_BASES[kind].__name__}`, or a "
            f"built-in {kind}.{hint}"
        )
    with explained(f"Making a {cls.__name__}"):
        template = cls if kind == "network" else cls() if given is cls else given
    for name, entry in _LISTS[kind].items():
        if entry.where == f"{cls.__module__}:{cls.__name__}":
            return Source(name, template, None)
    return Source(cls.__name__, template, own_code.origin_of(cls))


def own_network(kind: object) -> Source | None:
    """The class that a value of `network.kind` stands for, unless it is one of the built-in kinds."""
    is_class = isinstance(kind, type | Source) or (isinstance(kind, str) and is_own(kind))
    return find("network", kind) if is_class else None


class Trusted:
    """The code that a user has given in order to open a folder. The folder only chooses among it."""

    def __init__(self, given: Mapping[Kind, Iterable[Any]]) -> None:
        self._given = {kind: [find(kind, each) for each in many if each] for kind, many in given.items()}

    def source(self, kind: Kind, name: str, origin: Origin | None, folder: Path) -> Source:
        """What `folder` was made with. A class is also taken from a file that was given for another."""
        offered = self._given.get(kind, [])
        if found := next((source for source in offered if source.name == name), None):
            return found
        if origin and (cls := self._beside_another(kind, name)):
            return find(kind, cls)
        if offered and (origin or kind == "task"):
            raise InputError(f"{folder} was trained with the {kind} {name}, not {offered[0].name}.")
        if not origin:
            return built_in(kind, name)
        raise InputError(
            f"{folder} was trained with a {kind} from outside airschool, and a run never loads code by "
            f"itself. If you trust that code, add --{kind} "
            f"{shlex.quote(Source(name, None, origin).argument)} (in Python, `{kind}=`)."
        )

    def _beside_another(self, kind: Kind, name: str) -> type | None:
        for source in (source for many in self._given.values() for source in many if source.origin):
            template = source.template
            cls = own_code.neighbour(template if isinstance(template, type) else type(template), name)
            if isinstance(cls, type) and issubclass(cls, _BASES[kind]):
                return cls
        return None


def _class_in_file(kind: Kind, given: str) -> type:
    path, _, name = (given, "", "") if given.endswith(".py") else given.rpartition(":")
    file = Path(path).expanduser()
    if not file.is_file() or file.suffix != ".py":
        raise InputError(f"There is no file of Python named {file}. Give a {kind} as FILE.py:ClassName.")
    module = own_code.load(file)
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__
    }
    if not name:
        likely = [key for key, value in classes.items() if issubclass(value, _BASES[kind])] or ["ClassName"]
        raise InputError(f"Name the {kind}'s class too, as in {file}:{likely[-1]}.")
    if name not in classes:
        raise unknown("class", name, classes)
    return classes[name]
