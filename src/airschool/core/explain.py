"""Turning an error in a user's code into a message that gives its line and the remedy."""

import contextlib
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path

import jax

from airschool.core.errors import AirschoolError, InputError
from airschool.core.records import MissingField

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1]),
    "<frozen",
    "<string>",
    "<generated",
)
_COMPILED = "Your functions run once, on placeholders, to be compiled for many episodes."
_BY_KIND: dict[type, str] = {
    jax.errors.TracerBoolConversionError: (
        f"it asks whether an array is true, with `if`, `while`, `and`, `or`, `not`, `min` or `max`. "
        f"{_COMPILED} Use `jnp.where(condition, a, b)`, the operators `&`, `|` and `~`, or `jnp.minimum`"
    ),
    jax.errors.TracerArrayConversionError: (
        f"it gives an array to NumPy. {_COMPILED} Use `jax.numpy` (`jnp`) in place of `numpy`"
    ),
    jax.errors.NonConcreteBooleanIndexError: (
        "it picks elements with a mask, so the result's shape would change. Use `jnp.where(mask, values, 0)`"
    ),
    jax.errors.TracerIntegerConversionError: (
        f"it uses an array as a count or a list index. {_COMPILED} Index a `jnp` array, and keep "
        "counts in `int` fields"
    ),
    jax.errors.ConcretizationTypeError: (
        f"it needs the value of an array, as `float()`, `int()` and the `math` module do. {_COMPILED} Use "
        "the `jnp` function of the same name"
    ),
}
# Remedies to add, by a phrase of the error's own text.
_BY_PHRASE = {
    "'Vector' does not support ufuncs": "Use `jax.numpy` (`jnp`) in place of `numpy`",
    "'Vector' object does not support item": "Vectors never change. Make another: `Vector(v.x, v.y, 0.0)`",
    "'Vector' object has no attribute 'position'": "A target must be a `Target(position)`, not a bare Vector",
    "'Vector' object has no attribute 'velocity'": "A target must be a `Target(position)`, not a bare Vector",
    "'Random' object has no attribute": "It has `uniform`, `normal`, `integer` and `noise_vector`",
    "Random.normal() takes": "Write `mean + deviation * random.normal()`",
    "iteration over a 0-d": "A Vector or an array is needed there, and not one number",
    "must be an iterable": "A Vector or an array is needed there, and not one number",
    "'float' object is not iterable": "A Vector or an array is needed there, and not one number",
    "Vector.sum() got": "`.array()` gives a Vector as an array",
    "'Vector' object has no attribute": "`.array()` gives a Vector as an array",
    "vector.Vector": "`.array()` gives a Vector as an array",
    "has no attribute 'norm'": "That is an array. `Vector(*array)` gives it `.norm()`, `.x`, `.y` and `.z`",
    "has no attribute 'x'": "That is an array. `Vector(*array)` gives it `.norm()`, `.x`, `.y` and `.z`",
    "cannot assign to field": "A task never changes. Keep what changes in the state that `step` returns",
    "'NoneType'": "Look for a function that has no `return`, or a field that was never given a value",
    "positional argument": "Compare the arguments with those in the manual's table of hooks",
}


def is_users(filename: str) -> bool:
    return not filename.startswith(_LIBRARIES)


@contextlib.contextmanager
def explained(doing: str, place: str = "") -> Iterator[None]:
    """`place` is named if the error did not pass through any line of the user's."""
    try:
        yield
    except AirschoolError, MemoryError:
        raise
    except Exception as error:
        theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
        if isinstance(error, SyntaxError) and error.filename:
            place = line_of(error.filename, error.lineno, error.text)
        elif theirs:
            place = line_of(theirs[-1].filename, theirs[-1].lineno, theirs[-1].line)
        where = f" at {place}" if place else ""
        raise InputError(f"{doing} fails{where}: {_advice(error)}.") from error


def line_of(filename: str, number: int | None, text: str | None) -> str:
    quoted = f" (`{text.strip()}`)" if text else ""
    return f"{Path(filename).name}, line {number}{quoted}"


def _advice(error: Exception) -> str:
    for kind, advice in _BY_KIND.items():
        if isinstance(error, kind):
            return advice
    text = str(error).partition("\n")[0].rstrip(".")
    if isinstance(error, MissingField):
        return text
    remedies = [remedy for phrase, remedy in _BY_PHRASE.items() if phrase in text]
    return ". ".join([f"{type(error).__name__}: {text}", *remedies[:1]])
