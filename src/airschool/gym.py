"""Importing this registers every task with Gymnasium, as `airschool/Hover-v0` and so on."""

import gymnasium

from airschool.adapters.environments import Env, VectorEnv
from airschool.config.names import TASKS

__all__ = ["Env", "VectorEnv"]

for _name, _entry in TASKS.items():
    gymnasium.register(
        f"airschool/{_entry.where.partition(':')[2]}-v0",
        entry_point="airschool.gym:Env",
        vector_entry_point="airschool.gym:VectorEnv",
        kwargs={"task": _name},
    )
