"""Finding a hook or a setting that was misspelt, and so would be ignored."""

import ast
import difflib
import inspect
import linecache
import re
import sys
from collections.abc import Iterator
from types import CodeType

from airschool.core.errors import InputError
from airschool.core.explain import is_users, line_of

# What other libraries call our hooks.
ELSEWHERE = {
    **dict.fromkeys(("observe", "observed", "obs", "get_obs", "get_observation"), "observation"),
    **dict.fromkeys(("reward", "get_reward", "compute_reward", "reward_fn"), "rewards"),
    **dict.fromkeys(("done", "is_done", "terminated", "terminal", "is_terminal", "termination"), "endings"),
    **dict.fromkeys(("success", "is_success", "goal_reached", "at_target"), "at_goal"),
    **dict.fromkeys(("max_steps", "max_episode_steps"), "duration"),
    "hold_time": "hold",
    "sensors": "sense",
    "start": "reset",
    "dt": "period",
    "default_vehicle": "vehicle",
}


def check(kind: type) -> None:
    """A name that none of the user's code reads, and that is nearly one of ours, is taken for a slip."""
    theirs = [base for base in kind.__mro__ if _is_users(base)]
    ours = {name for base in kind.__mro__ if base not in theirs for name in _names(base) if name[0] != "_"}
    read = {name for base in theirs for code in _code_around(base) for name in _names_read(code)}
    read |= {name for base in theirs for name in _names_in_file(base)}
    for base in theirs:
        for name in sorted(_names(base) - read):
            if name.startswith("_") or name in ours:
                continue
            nearest = difflib.get_close_matches(name.lower(), ours, n=1, cutoff=0.82)
            meant = ELSEWHERE.get(name) or next(iter(nearest), None)
            if meant and meant not in _names(base):
                raise InputError(
                    f"{base.__name__}.{name}{_place(base, name)} is never used. Did you mean `{meant}`? If "
                    "it is your own, start its name with an underscore."
                )


def _is_users(base: type) -> bool:
    file = _file_of(base)
    return is_users(file) if file else base.__module__ == "__main__" or base.__module__ not in sys.modules


def _names(base: type) -> set[str]:
    return {*vars(base), *inspect.get_annotations(base)}


def _code_around(base: type) -> Iterator[CodeType]:
    """Of the class's methods, and of the other functions and classes in its file."""
    module = sys.modules.get(base.__module__)
    owners = [base, *(value for value in vars(module or base).values() if isinstance(value, type))]
    members = [
        *vars(module or base).values(),
        *(member for owner in owners for member in vars(owner).values()),
    ]
    for member in members:
        function = getattr(member, "fget", None) if isinstance(member, property) else member
        function = function.__func__ if isinstance(function, staticmethod | classmethod) else function
        if inspect.isfunction(function) and is_users(function.__code__.co_filename):
            yield function.__code__


def _names_read(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_read(constant)


def _names_in_file(base: type) -> Iterator[str]:
    """Those that are read at the top of the file or of a class, which leaves no code behind."""
    linecache.checkcache(_file_of(base))
    tree = ast.parse("".join(linecache.getlines(_file_of(base))))
    bodies = [node.body for node in ast.walk(tree) if isinstance(node, ast.ClassDef | ast.Module)]
    for statement in (statement for body in bodies for statement in body):
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
            for node in ast.walk(statement):
                if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                    yield node.id if isinstance(node, ast.Name) else node.attr


def _file_of(base: type) -> str:
    return getattr(sys.modules.get(base.__module__), "__file__", None) or ""


def _place(base: type, name: str) -> str:
    file = _file_of(base)
    for number, line in enumerate(linecache.getlines(file), 1):
        if re.match(rf"\s+(def )?{re.escape(name)}\s*[(:=]", line):
            return f" (at {line_of(file, number, None)})"
    return ""
