"""Errors that users are meant to read."""

import difflib
from collections.abc import Iterable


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
