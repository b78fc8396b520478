"""Expanding a xacro file with xacro, which is kept to the model's folders and from the environment.

This replaces parts of xacro for good, so it runs only in a process of its own.
"""

import glob
import io
import re
import types
from pathlib import Path
from typing import NoReturn
from xml.dom import expatbuilder, minidom
from xml.etree.ElementTree import tostring

import xacro
from xacro import substitution_args

from airschool.core.errors import InputError
from airschool.importers import xacro_expressions
from airschool.importers.documents import MAX_BYTES, Documents, listed

PACKAGE_DEPTH = 4  # how many folders above the model its package.xml may be
_ABSENT = "/absent-package/"  # A mesh may well be in one, so it matters only when a file in it is opened.


def answer(path: Path, arguments: dict[str, str]) -> tuple[str, list[str]]:
    """The expanded XML, and notes. `arguments` are the values for `$(arg NAME)`."""
    files = _XacroFiles(path)
    xacro.parse, xacro.open = files.parse, files.open_yaml
    xacro.glob = types.SimpleNamespace(glob=files.matching)
    xacro.safe_eval = xacro_expressions.evaluate
    xacro.warning = files.warn
    for name in ("type", "vars"):
        dict.pop(xacro._global_symbols["python"], name)
    substitution_args._eval_arg = files.argument
    substitution_args._eval_find = files.find
    substitution_args._eval_optenv = files.default
    substitution_args._eval_env = _refuse_environment
    # Shadowing the built-in also stops any use of it that a later release of xacro adds.
    xacro.eval = substitution_args.eval = _refuse_eval
    try:
        text = xacro.process_file(str(path), mappings=dict(arguments)).documentElement.toxml()
    except RecursionError:
        raise InputError(f"The macros or includes of {path} call each other without end.") from None
    except Exception as error:
        cause = error
        while isinstance(cause, xacro.XacroException) and cause.exc:
            cause = cause.exc
        if isinstance(cause, MemoryError):
            raise cause from None
        reason = " ".join(str(cause if isinstance(cause, InputError) else error).split())[:400].rstrip(".")
        if "unknown macro" in reason:
            reason += ". Include the file that defines it"
        raise InputError(f"xacro cannot expand {path}: {reason or type(error).__name__}.") from None
    if unused := arguments.keys() - files.arguments_used:
        files.named["Left out: the arguments {}, which the model never uses."] = sorted(unused)
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} expands past the limit of {MAX_BYTES:,} bytes.")
    return text, [note.format(listed(names)) for note, names in files.named.items()]


class _XacroFiles:
    def __init__(self, path: Path) -> None:
        self._folder = path.resolve().parent
        self._packages = _packages(self._folder)
        self._documents = Documents(path, self._packages.values())
        self._contents: dict[Path, bytes] = {}  # A macro may include one file many times.
        self.named: dict[str, list[str]] = {}  # by note
        self.arguments_used: set[str] = set()

    def argument(self, name: str, args: dict[str, str]) -> str:
        if name not in args:
            raise InputError(f"its argument {name!r} has no default. Give it with --arg {name}=VALUE")
        self.arguments_used.add(name)
        return args[name]

    def find(self, package: str) -> str:
        if package in self._packages:
            return str(self._packages[package])
        # With no package.xml, a folder's name will do. What may be read stays the same.
        folders = [*[self._folder, *self._folder.parents][:PACKAGE_DEPTH], self._folder.parent / package]
        found = [folder for folder in folders if folder.name == package and folder.is_dir()]
        return str(found[0]) if found else _ABSENT + package

    def parse(self, _: None, filename: str) -> minidom.Document:
        try:
            content = self._content(filename)
        except FileNotFoundError as error:  # in the form that xacro skips for an optional include
            xacro.filestack.pop()
            self.named.setdefault("Left out: the optional includes {}, which are not there.", []).append(
                Path(filename).name
            )
            raise xacro.XacroException(exc=error) from None
        root = self._documents.parsed(content, Path(filename))
        return expatbuilder.parseString(tostring(root, "unicode"), namespaces=False)

    def open_yaml(self, filename: str) -> io.BytesIO:
        if Path(filename).resolve().suffix.lower() not in (".yaml", ".yml", ".json"):
            raise InputError(f"{filename} is not named as YAML is, so it is not loaded")
        return io.BytesIO(self._content(filename))

    def matching(self, pattern: str) -> list[str]:
        if Path(pattern).is_file():  # The folder's own name has a bracket.
            return [pattern]
        folder, name = Path(pattern).parent, Path(pattern).name
        if not self._documents.holds(folder / name) or not folder.is_dir():
            raise InputError(f"{pattern} is outside the model's folders, or in a folder that is not there")
        return [str(folder / match) for match in glob.glob(name, root_dir=folder)]  # noqa: PTH207

    def default(self, name: str, default: str = "") -> str:
        self.named.setdefault("Assumed: the defaults for {}, as the environment is not read.", []).append(
            name
        )
        return default

    def warn(self, message: str) -> None:
        if "matched no files" in message:
            raise InputError(message)

    def _content(self, filename: str) -> bytes:
        if _ABSENT in filename:
            package = filename.partition(_ABSENT)[2].split("/")[0]
            raise FileNotFoundError(
                f"it needs {Path(filename).name} from the package {package!r}. Put that package beside the "
                "model's own"
            )
        path = Path(filename).resolve()
        if self._documents.holds(path) and not path.exists():
            raise FileNotFoundError(f"{filename} is not there")
        if path not in self._contents:
            self._contents[path] = self._documents.content(path)
        return self._contents[path]


def _packages(folder: Path) -> dict[str, Path]:
    """The ROS package that holds this folder, and those beside it, by the names that they declare."""
    above = [folder, *folder.parents][:PACKAGE_DEPTH]
    own = next((each for each in above if (each / "package.xml").is_file()), None)
    packages = {}
    for manifest in [*sorted(own.parent.glob("[!.]*/package.xml")), own / "package.xml"] if own else []:
        if manifest.is_file() and (manifest.parent == own or not manifest.parent.is_symlink()):
            with manifest.open(encoding="utf-8", errors="replace") as file:
                name = re.search(r"<name>\s*([\w-]+)\s*</name>", file.read(20_000))
            packages[name[1] if name else manifest.parent.name] = manifest.parent
    return packages


def _refuse_environment(name: str) -> NoReturn:
    raise InputError(f"$(env {name}) is refused, as a model may not read the environment. Write the value in")


def _refuse_eval(*_: object) -> NoReturn:
    raise InputError("$(eval ...) is refused. Write the expression as ${...}")
