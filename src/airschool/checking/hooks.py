"""Calling a user's hooks so that any mistake is named with its line."""

import inspect
import linecache
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import jax
import numpy as np

from airschool.core import chance, tracing
from airschool.core.errors import InputError
from airschool.core.explain import explained, is_users, line_of
from airschool.core.random import Random, Seed

RANDOM = object()  # stands for a new `Random` among a hook's arguments


def require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


class Hooks:
    """The methods of a task or of its baseline."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def is_users(self, hook: str) -> bool:
        return bool(self.place(hook))

    def place(self, hook: str) -> str:
        """The line at which the user has defined it, if they have."""
        code = getattr(inspect.getattr_static(self._owner, hook, None), "__code__", None)
        if not code or not is_users(code.co_filename):
            return ""
        return line_of(code.co_filename, code.co_firstlineno, None)

    def named(self, hook: str) -> str:
        place = self.place(hook)
        return f"{type(self._owner).__name__}.{hook}" + (f" (at {place})" if place else "")

    def require(self, hook: str, condition: bool, rule: str) -> None:
        require(condition, f"{self.named(hook)} {rule}.")

    def call(self, hook: str, *arguments: Any) -> Any:
        if not callable(getattr(self._owner, hook)):
            raise InputError(f"{self.named(hook)} must be a method: `def {hook}(self, …): return …`.")

        def run() -> Any:
            given = (Random(Seed()) if argument is RANDOM else argument for argument in arguments)
            return getattr(self._owner, hook)(*given)

        with explained(f"{type(self._owner).__name__}.{hook}", self.place(hook)):
            # The first run is watched, since a helper that is jitted or cached runs only then.
            with chance.watching(self._generators(hook)) as watch:
                result = run()
            if watch.drew or watch.made:
                self._refuse_random(hook, _line_that_draws(run, self._generators(hook)))
            if self.is_users(hook):
                self._check_frozen(hook, run)
        return result

    def _generators(self, hook: str) -> list[Any]:
        """Among these are any random generators that its file or its class holds."""
        in_file = getattr(inspect.getattr_static(self._owner, hook), "__globals__", {}).values()
        return [*in_file, *(value for base in type(self._owner).__mro__ for value in vars(base).values())]

    def _refuse_random(self, hook: str, line: str = "") -> None:
        raise InputError(
            f"{type(self._owner).__name__}.{hook} uses random numbers at "
            f"{line or self.place(hook) or 'a line of yours'} that are not from its `random` argument. It "
            "runs only once, to be compiled, so every episode would get the same ones. Draw from that "
            "argument of `reset`, `step` or `sense`, as in `random.uniform(low, high)`."
        )

    def _check_frozen(self, hook: str, run: Callable[[], Any]) -> None:
        """Whatever Python works out while a hook is traced becomes a constant of the compiled program."""

        def numbers() -> list[Any]:
            return [leaf for leaf in jax.tree.leaves(run()) if _is_number(leaf)]

        if tracing.has_fixed_key(numbers):
            self._refuse_random(hook)
        # Each is a new function, or JAX would not trace it again.
        repeats = tracing.fingerprint(lambda: numbers()) == tracing.fingerprint(lambda: numbers())
        self.require(
            hook,
            repeats,
            "gives another result each time that Python runs it, as with a clock, a counter or a random "
            "generator of its own. It runs only once, to be compiled, so that value would be frozen. Keep "
            "what changes in the state, and draw from the `random` argument",
        )


def _is_number(leaf: object) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray | np.generic | int | float)


def _line_that_draws(run: Callable[[], Any], generators: list[Any]) -> str:
    found: list[str] = []
    last, tracer = "", sys.gettrace()

    def follow(frame: FrameType, event: str, _: object) -> Any:
        nonlocal last
        if not is_users(frame.f_code.co_filename):
            return None
        if watch.made or watch.states() != watch.before:
            found.append(last)
        file, number = frame.f_code.co_filename, frame.f_lineno
        last = line_of(file, number, linecache.getline(file, number))
        return follow

    with chance.watching(generators) as watch:
        sys.settrace(follow)
        try:
            run()
        finally:
            sys.settrace(tracer)
    return found[0] if found else ""
