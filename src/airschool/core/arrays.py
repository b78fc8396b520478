"""The names that annotations use for single values, and for records whose form is a task's own choice."""

import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, PyTree

# Each is a Python value while a task is being set up, and a traced array once it is compiled.
type Scalar = Float[Array, ""] | float
type Flag = Bool[Array, ""] | bool
type Count = Int[Array, ""] | int

# Weights and limits are made in NumPy, so that setting up a run compiles nothing.
AnyArray = Array | np.ndarray  # no `type` statement, which jaxtyping cannot look into

# Only the task or controller that makes one of these looks inside it.
type State = PyTree  # the world, from `reset` and `step`
type Sensed = PyTree  # the readings, from `sense`
type Recall = PyTree  # what the flight computer keeps from step to step
type Command = PyTree  # what `step` receives
type Memory = PyTree  # what a network or a controller keeps from step to step
