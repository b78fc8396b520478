"""Noticing that Python's or NumPy's random numbers were used. Compiled code would freeze them."""

import contextlib
import dataclasses
import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.random import bit_generator

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


@dataclasses.dataclass
class Watch:
    generators: list[Any]
    before: str = ""
    after: str = ""
    made: bool = False  # whether a NumPy generator was made
    unseeded: bool = False  # whether that was without a seed

    @property
    def drew(self) -> bool:
        return self.unseeded or self.before != self.after

    def states(self) -> str:
        return repr([_state(generator) for generator in self.generators])


@contextlib.contextmanager
def watching(others: Iterable[Any] = ()) -> Iterator[Watch]:
    """Watch the two global generators, and any among `others`."""
    watch = Watch([np.random, random, *(other for other in others if isinstance(other, GENERATORS))])
    watch.before, entropy, default_rng = (
        watch.states(),
        vars(bit_generator)["randbits"],
        np.random.default_rng,
    )

    def noted_entropy(bits: int) -> int:
        watch.unseeded = True
        return entropy(bits)

    def noted_generator(*seed: Any, **keywords: Any) -> np.random.Generator:
        watch.made = True
        return default_rng(*seed, **keywords)

    vars(bit_generator)["randbits"], vars(np.random)["default_rng"] = noted_entropy, noted_generator
    try:
        yield watch
    finally:
        vars(bit_generator)["randbits"], vars(np.random)["default_rng"] = entropy, default_rng
        watch.after = watch.states()


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if hasattr(generator, "getstate"):
        return hash(generator.getstate())
    _, words, *rest = generator.get_state()
    return hash(words.tobytes()), rest
