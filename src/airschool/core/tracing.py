"""Questions about what a function computes, answered from its trace without running it."""

import hashlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, Literal
from jax.interpreters import partial_eval

__all__ = ["Jaxpr", "fingerprint", "pruned"]


def pruned(function: Callable[..., Any], *arguments: Any) -> Jaxpr:
    """Its jaxpr, without the operations that its result does not depend on."""
    jaxpr = jax.make_jaxpr(function)(*arguments).jaxpr
    return partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)[0]


def fingerprint(function: Callable[..., Any], *arguments: Any) -> str:
    """The same for two functions only if they do the same operations on the same constants."""
    closed, digest = jax.make_jaxpr(function)(*arguments), hashlib.sha256()
    _take_in(closed, digest)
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
