"""From what the user asks for to the task, learner and network that carry it out."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airschool.core import settings, tables
from airschool.core.errors import InputError, unknown
from airschool.core.random import generator_for
from airschool.learners.learner import Learner
from airschool.nets.policy import Architecture, Policy
from airschool.rollout.episode import observation_sizes
from airschool.runs.names import LEARNERS, TASKS, look_up
from airschool.tasks.task import Task
from airschool.vehicles import catalogue
from airschool.vehicles.file import MultirotorFile


@dataclasses.dataclass(frozen=True)
class Config:
    """Checked and complete. `table` writes it down, and `from_table` makes the same one again."""

    task_name: str
    learner_name: str
    seed: int
    vehicle: MultirotorFile | None
    task: Task
    learner: Learner
    network: Architecture

    @staticmethod
    def resolve(
        task: str,
        learner: str | None,
        vehicle: str | Path | None,
        seed: int | None,
        changes: Mapping[str, Any],
        file: Path | None,
    ) -> Config:
        """Later sources win: defaults, the task's recipe, the config file, then the arguments."""
        task_type = look_up("task", task, TASKS)
        asked = (tables.read_toml(file) if file else {}) | tables.flatten(changes)
        filed_learner = str(asked.pop("learner.name", next(iter(task_type.recipes))))
        filed_seed = asked.pop("seed", 0)
        learner = learner or filed_learner
        source = vehicle or task_type.default_vehicle
        base = tables.flatten({"vehicle": tables.read_toml(catalogue.find(source))}) if source else {}
        chosen = base | task_type.recipes.get(learner, {}) | asked
        return Config.from_table(task, learner, filed_seed if seed is None else seed, chosen, str(source))

    @staticmethod
    def from_table(task: str, learner: str, seed: int, chosen: Mapping[str, Any], source: str) -> Config:
        task_type = look_up("task", task, TASKS)
        blank_learner, vehicle, parts = look_up("learner", learner, LEARNERS)(), None, {}
        if task_type.default_vehicle:
            vehicle = MultirotorFile.parse(tables.nest(tables.section(chosen, "vehicle")), source)
            parts["vehicle"] = vehicle.build()
        elif tables.section(chosen, "vehicle"):
            raise InputError(f"The task {task} has no vehicle to choose. Leave the vehicle out.")
        modules = {"task": task_type(**parts), "learner": blank_learner, "network": Architecture()}
        known = [f"{name}.{key}" for name, module in modules.items() for key in settings.values(module)]
        for key in chosen:
            if key not in known and not key.startswith("vehicle."):
                raise unknown(
                    "setting", key, known + [f"vehicle.{key}" for key in MultirotorFile.model_fields]
                )
        configured = [
            settings.configure(module, tables.section(chosen, name), name) for name, module in modules.items()
        ]
        config = Config(task, learner, check_seed(seed), vehicle, *configured)
        config._check_pairing()
        return config

    def table(self) -> dict[str, Any]:
        """Every setting, by dotted key."""
        modules = {"task": self.task, "learner": self.learner, "network": self.network}
        described = {name: settings.values(module) for name, module in modules.items()}
        return tables.flatten(described | {"vehicle": self.vehicle.model_dump() if self.vehicle else {}})

    def world(self, changes: Mapping[str, Any]) -> Task:
        """The task with its conditions or vehicle changed, for a trained policy to be tested in."""
        changes = tables.flatten(changes)
        for key in changes:
            if key.startswith(("learner.", "network.")):
                raise InputError(f"{key} only matters in training. Here, set `task.…` or `vehicle.…` keys.")
        changed = Config.from_table(
            self.task_name, self.learner_name, self.seed, self.table() | changes, "the settings"
        )
        if changed.vehicle and self.vehicle and len(changed.vehicle.rotor) != len(self.vehicle.rotor):
            raise InputError(
                "The policy cannot fly a vehicle with another number of rotors. Train a new one."
            )
        return changed.task

    def untrained_policy(self) -> Policy:
        inputs, _ = observation_sizes(self.task)
        return self.network.build(inputs, self.task.actions.outputs, generator_for("weights", self.seed))

    def initial_state(self) -> Any:
        return self.learner.init(self.task, self.untrained_policy(), generator_for("training", self.seed))

    def _check_pairing(self) -> None:
        if self.learner.needs_gradients and not self.task.differentiable:
            raise InputError(
                f"The learner {self.learner_name} needs gradients through the task, and {self.task_name} "
                f"has none. Use {next(iter(self.task.recipes))}."
            )


def check_seed(seed: Any) -> int:
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    return int(seed)
