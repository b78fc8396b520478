"""Errors that users are meant to read."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator

SMALLER = "Use a smaller batch (`learner.envs`, or the steps flown for each update) or network."


class AirschoolError(Exception):
    """Something went wrong that the message explains without a traceback."""


class InputError(AirschoolError, ValueError):
    """The input cannot be used. The message names the cause and the remedy; nothing was changed."""


class TrainingError(AirschoolError):
    """Training had to stop. The last good checkpoint is kept."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")


@contextlib.contextmanager
def shortage_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, ValueError) as error:
        signs = ("out of memory", "resource_exhausted", "bad_alloc", "can't start new thread")
        if not isinstance(error, MemoryError) and not any(sign in str(error).lower() for sign in signs):
            raise
        raise TrainingError(
            "The memory ran out. Any checkpoint is intact. Raise the limit (`ulimit -v`) if there is one. "
            f"{SMALLER}"
        ) from None
