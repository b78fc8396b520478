"""The names that annotations use for single values, and for records whose form is a task's own choice."""

from typing import TypeAlias

import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, PyTree

# Each is a Python value while a task is being set up, and a traced array once it is compiled.
Scalar: TypeAlias = Float[Array, ""] | float
Flag: TypeAlias = Bool[Array, ""] | bool
Count: TypeAlias = Int[Array, ""] | int

# Weights and limits are made in NumPy, so that setting up a run compiles nothing.
AnyArray: TypeAlias = Array | np.ndarray

# Only the task or controller that makes one of these looks inside it.
State: TypeAlias = PyTree  # the world, from `reset` and `step`
Sensed: TypeAlias = PyTree  # the readings, from `sense`
Recall: TypeAlias = PyTree  # what the flight computer keeps from step to step
Command: TypeAlias = PyTree  # what `step` receives
Memory: TypeAlias = PyTree  # what a network or a controller keeps from step to step
