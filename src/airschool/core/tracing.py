"""Questions about what a function computes, answered from its trace without running it."""

import hashlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal
from jax.interpreters import partial_eval

from airschool.core.records import Record

__all__ = ["Jaxpr", "fingerprint", "has_fixed_key", "pruned", "unread"]


def pruned(function: Callable[..., Any], *arguments: Any) -> Jaxpr:
    """Its jaxpr, without the operations that its result does not depend on."""
    return _needed(jax.make_jaxpr(function)(*arguments).jaxpr)


def unread(function: Callable[[Record], Any], record: Record) -> set[str]:
    """The fields of `record` that its result does not depend on."""
    jaxpr = pruned(function, record)
    read = {*map(id, jaxpr.outvars), *(id(each) for equation in jaxpr.eqns for each in equation.invars)}
    paths = [path for path, _ in jax.tree.leaves_with_path(record)]
    return {path[0].name for path in paths} - {
        path[0].name for path, variable in zip(paths, jaxpr.invars, strict=True) if id(variable) in read
    }


def has_fixed_key(function: Callable[[], Any]) -> bool:
    """Whether it uses a `jax.random` key that depends on no traced value."""
    closed = jax.make_jaxpr(function)()
    constants = zip(closed.jaxpr.constvars, closed.consts, strict=True)
    fixed = {id(variable) for variable, value in constants if not isinstance(value, jax.core.Tracer)}
    for equation in closed.jaxpr.eqns:
        if all(isinstance(each, Literal) or id(each) in fixed for each in equation.invars):
            fixed |= {*map(id, equation.outvars)}
            if any(str(each.aval).startswith("key<") for each in equation.invars + equation.outvars):
                return True
    return False


def _needed(jaxpr: Jaxpr) -> Jaxpr:
    return partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)[0]


def fingerprint(function: Callable[..., Any], *arguments: Any) -> str:
    """The same for two functions only if they do the same operations on the same constants."""
    closed, digest = jax.make_jaxpr(function)(*arguments), hashlib.sha256()
    _take_in(ClosedJaxpr(_needed(closed.jaxpr), closed.consts), digest)
    return digest.hexdigest()


def _take_in(program: Any, digest: Any) -> None:
    jaxpr = getattr(program, "jaxpr", program)
    constants = dict(zip(jaxpr.constvars, getattr(program, "consts", ()), strict=False))
    numbers: dict[Any, int] = {}  # Variables are numbered as they are met, so an unused one changes nothing.

    def variables(each: list[Any]) -> None:
        for variable in each:
            value = variable.val if isinstance(variable, Literal) else constants.get(variable)
            if value is None or isinstance(value, jax.core.Tracer):
                digest.update(b"v%d" % numbers.setdefault(variable, len(numbers)))
            else:
                digest.update(np.asarray(value).tobytes())

    for equation in jaxpr.eqns:
        digest.update(equation.primitive.name.encode())
        variables(equation.invars + equation.outvars)
        for name, option in sorted(equation.params.items()):
            for part in option if isinstance(option, tuple) else (option,):
                if hasattr(part, "eqns"):
                    _take_in(part, digest)
                elif isinstance(part, int | float | None):
                    digest.update(f"{name}={part}".encode())
    variables(jaxpr.outvars)
