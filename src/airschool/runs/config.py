"""From what the user asks for to the task, learner and network that carry it out."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from airschool.control.controller import Controller
from airschool.core import settings, tables
from airschool.core.errors import InputError, unknown
from airschool.core.random import generator_for
from airschool.learners.learner import Learner
from airschool.nets.policy import Architecture, Policy
from airschool.rollout import checker
from airschool.runs import sources
from airschool.runs.names import LEARNERS, look_up
from airschool.runs.sources import Source, TaskLike
from airschool.tasks.task import Task
from airschool.vehicles import catalogue, kinds
from airschool.vehicles.form import VehicleFile
from airschool.vehicles.variation import Randomisation


@dataclasses.dataclass(frozen=True)
class Config:
    """Checked and complete. `table` writes it down, and `from_table` makes the same one again."""

    source: Source
    learner_name: str
    seed: int
    vehicle: VehicleFile | None
    task: Task
    learner: Learner
    network: Architecture

    @staticmethod
    def resolve(
        task: TaskLike,
        learner: str | None,
        vehicle: str | Path | None,
        seed: int | None,
        changes: Mapping[str, Any],
        file: Path | None,
    ) -> Config:
        """Later sources win: defaults, the recipe, a task object's own values, the file, the arguments."""
        source = sources.find(task)
        asked = (tables.read_toml(file) if file else {}) | tables.flatten(changes)
        recipes, kind = source.task.recipes, f"+{asked.get('network.kind')}"
        best = next((name for name in recipes if name.endswith(kind)), next(iter(recipes)))
        filed_learner = str(asked.pop("learner.name", best.removesuffix(kind)))
        filed_seed = asked.pop("seed", 0)
        learner = learner or filed_learner
        vehicle = vehicle or source.task.default_vehicle
        filed = tables.flatten({"vehicle": tables.read_toml(catalogue.find(vehicle))}) if vehicle else {}
        chosen = (
            filed
            | _widened(source.task, tables.section(filed, "vehicle.uncertainty"))
            | look_up("learner", learner, LEARNERS).suggests
            | recipes.get(learner, {})
            | recipes.get(learner + kind, {})
            | recipes.get(f"{learner}+{asked.get('learner.device')}", {})
            | tables.flatten({"task": settings.changed(source.task)})
            | asked
        )
        return Config.from_table(source, learner, filed_seed if seed is None else seed, chosen, str(vehicle))

    @staticmethod
    def from_table(source: Source, learner: str, seed: int, chosen: Mapping[str, Any], place: str) -> Config:
        """`place` is where the vehicle's numbers came from, for messages."""
        if jax.config.values["jax_enable_x64"]:
            raise InputError(
                "airschool computes in single precision. Turn off JAX's `jax_enable_x64` option."
            )
        task: Any = source.task
        vehicle = None
        if task.default_vehicle:
            if task.vehicle is not None:
                raise InputError(
                    "Leave `vehicle` out of the task object, and give it to `train` by name or file."
                )
            vehicle = kinds.parse(tables.nest(tables.section(chosen, "vehicle")), place, task.vehicle_file)
            task = dataclasses.replace(task, vehicle=vehicle.build())
        elif tables.section(chosen, "vehicle"):
            raise InputError(f"The task {source.name} has no vehicle to choose. Leave the vehicle out.")
        modules = {
            "task": task,
            "learner": look_up("learner", learner, LEARNERS)(),
            "network": Architecture(),
        }
        known = [f"{name}.{key}" for name, module in modules.items() for key in settings.values(module)]
        for key in chosen:
            if key not in known and not key.startswith("vehicle."):
                raise unknown(
                    "setting", key, known + [f"vehicle.{key}" for key in task.vehicle_file.model_fields]
                )
        with checker.explained(f"Applying the settings to {source.name}"):
            configured = [
                settings.configure(module, tables.section(chosen, name), name)
                for name, module in modules.items()
            ]
        config = Config(source, learner, check_seed(seed), vehicle, *configured)
        config.learner.check(learner, config.task, config.network)
        return config

    def table(self) -> dict[str, Any]:
        """Every setting, by dotted key."""
        modules = {"task": self.task, "learner": self.learner, "network": self.network}
        described = {name: settings.values(module) for name, module in modules.items()}
        return tables.flatten(described | {"vehicle": self.vehicle.model_dump() if self.vehicle else {}})

    def check_task(self) -> None:
        """Refuse what cannot be done, and look for mistakes in a user's task."""
        self.task.check()
        if self.source.origin:
            checker.check_task(self.task)

    def world(self, changes: Mapping[str, Any]) -> Task:
        """The task with its conditions or vehicle changed, for a trained policy to be tested in."""
        changes = tables.flatten(changes)
        for key in changes:
            if key.startswith(("learner.", "network.")) or key.removeprefix("task.") in self.task.trained_in:
                raise InputError(
                    f"{key} is fixed by training. Here, set the task's conditions or `vehicle.…`."
                )
        changed = Config.from_table(
            self.source, self.learner_name, self.seed, self.table() | changes, "the settings"
        )
        if len(getattr(changed.vehicle, "rotor", ())) != len(getattr(self.vehicle, "rotor", ())):
            raise InputError(
                "The policy cannot fly a vehicle with another number of rotors. Train a new one."
            )
        return changed.task

    def baseline(self, changes: Mapping[str, Any]) -> Controller | None:
        """Like the policy, it is not told of changes to the world. Only those that choose it count."""
        chosen = {
            key: value
            for key, value in tables.flatten(changes).items()
            if key.removeprefix("task.") in self.task.of_baseline
        }
        return (self.world(chosen) if chosen else self.task).baseline()

    def untrained_policy(self) -> Policy:
        return self.learner.untrained(self.task, self.network, generator_for("weights", self.seed))

    def initial_state(self) -> Any:
        return self.learner.init(
            self.task.practice(), self.untrained_policy(), generator_for("training", self.seed)
        )


def _widened(task: Task, uncertainty: Mapping[str, Any]) -> dict[str, float]:
    """Training varies a fitted vehicle by at least as much as its fit is unsure."""
    usual = tables.section(settings.values(task), "randomise")
    known = {
        name: spread for name, spread in uncertainty.items() if name in usual and isinstance(spread, float)
    }
    shares = isinstance(getattr(task, "randomise", None), Randomisation)
    return {f"task.randomise.{name}": max(usual[name], spread) for name, spread in known.items() if shares}


def check_seed(seed: Any) -> int:
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    return int(seed)
