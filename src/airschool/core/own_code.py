"""Running a user's Python file, and noting which files a class of theirs is made from."""

import ast
import contextlib
import hashlib
import inspect
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from airschool.core import chance
from airschool.core.errors import InputError
from airschool.core.explain import explained, is_users

_PREFIX = "airschool_file_"
_loaded: dict[Path, tuple[ModuleType, "Origin"]] = {}
_defined: weakref.WeakKeyDictionary[type, "Origin"] = weakref.WeakKeyDictionary()
_imported: set[str] = set()  # the user's modules that those files imported


class Origin(NamedTuple):
    """A note of a user's code. It is shown and compared, and never imported."""

    file: str  # empty for a class from a notebook or a prompt
    sha256: str
    imports: dict[str, str] | None = None  # the SHA-256 of each file of theirs that it uses, by name

    def differs_from(self, earlier: "Origin") -> bool:
        if earlier.imports is not None and earlier.imports != self.imports:
            return True
        return bool(earlier.sha256) and earlier.sha256 != self.sha256


def note(kind: type) -> None:
    """Called as a class is defined, since its file may be edited before the class is used."""
    module = sys.modules.get(kind.__module__)
    if module and not kind.__module__.startswith("airschool.") and (file := _file_of(module)):
        _defined[kind] = _origin(file)


def origin_of(kind: type) -> Origin:
    if kind in _defined:
        return _defined[kind]
    methods = []
    for member in (member for base in kind.__mro__ for member in vars(base).values()):
        if inspect.isfunction(member) and is_users(member.__code__.co_filename):
            with contextlib.suppress(OSError):
                methods.append(inspect.getsource(member))
    return Origin("", _sha256("".join(methods).encode()), {})


def load(file: Path) -> ModuleType:
    """The file as a module. It is run again only if it, or a file that it imports, has changed."""
    file = file.resolve()
    if file in _loaded and not _origin(file).differs_from(_loaded[file][1]):
        return _loaded[file][0]
    with chance.watching() as first:
        module = _run(file)
    if first.drew:
        # A file that seeds its generators leaves them in the same place each time.
        with chance.watching() as second:
            module = _run(file)
        if second.unseeded or (second.drew and second.after != first.after):
            raise InputError(
                f"{file.name} draws random numbers as it is loaded, so every episode would get the same "
                "ones, and every command others. Draw them in `reset`, from its `random` argument."
            )
    _loaded[file] = module, _origin(file)
    return module


def neighbour(kind: type, name: str) -> object:
    """What has this name in the file that defines `kind`, if anything."""
    return vars(sys.modules[kind.__module__]).get(name) if kind.__module__ in sys.modules else None


class Reload:
    """Pickled ahead of a user's object, this runs the file of its class where it is unpickled."""

    def __init__(self, kind: type) -> None:
        self._module = sys.modules.get(kind.__module__)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._module and self._module.__name__.startswith(_PREFIX):
            return load, (Path(str(self._module.__file__)),)
        return tuple, ()


def _run(file: Path) -> ModuleType:
    module = ModuleType(_PREFIX + _sha256(bytes(file) + file.read_bytes())[:12])
    module.__file__, sys.modules[module.__name__] = str(file), module
    # Another folder may have a file of the same name as one that was imported before.
    while _imported:
        sys.modules.pop(_imported.pop(), None)
    known = {*sys.modules}
    sys.path.insert(0, str(file.parent))  # As for a script, so that it can import the files beside it.
    try:
        with explained(f"Running {file}"):
            exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    finally:
        # A hook may import one later, but they must not hide anything from the rest of the program.
        sys.path.remove(str(file.parent))
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        _imported.update(name for name in sys.modules.keys() - known if _beside(sys.modules[name], file))
    return module


def _origin(file: Path) -> Origin:
    """It follows import statements, so it also finds a file from which only a number is taken."""
    imports, waiting = {}, [file]
    while waiting:
        for name in _imported_names(waiting.pop()):
            stem = file.parent.joinpath(*name.split("."))
            for found in filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")):
                key = found.relative_to(file.parent).as_posix()
                if key not in imports and found != file and is_users(str(found)):
                    imports[key] = _sha256(found.read_bytes())
                    waiting.append(found)
    return Origin(str(file), _sha256(file.read_bytes()), dict(sorted(imports.items())))


def _imported_names(file: Path) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # Running it says what is wrong with it.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield from [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]


def _beside(module: ModuleType, file: Path) -> bool:
    own = _file_of(module)
    return bool(own and own.is_relative_to(file.parent) and is_users(str(own)))


def _file_of(module: ModuleType) -> Path | None:
    name = getattr(module, "__file__", None)
    return Path(name).resolve() if isinstance(name, str) and Path(name).is_file() else None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
