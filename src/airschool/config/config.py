"""A run's task, learner and network, with all their settings checked."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from jaxtyping import PyTree

from airschool.checking import checker
from airschool.compiling import memory
from airschool.config.measured import world_of
from airschool.config.sources import Code, Source
from airschool.control.controller import Controller
from airschool.core import settings, tables, tracing
from airschool.core.errors import InputError, unknown
from airschool.core.explain import explained
from airschool.core.random import check_seed, generator_for
from airschool.core.trees import blank
from airschool.drones.drone import Drone
from airschool.learners.learner import Learner
from airschool.nets.policy import Architecture, Policy
from airschool.rollout.evaluation import first_step
from airschool.scoring.tuning import tuned_baseline
from airschool.tasks.adaptive.adapt_any import AdaptAny
from airschool.tasks.task import Task
from airschool.vehicles import catalogue, kinds
from airschool.vehicles.file import Measured, MultirotorFile, Uncertainty
from airschool.vehicles.form import VehicleFile
from airschool.vehicles.slot import empty_slots

Table = Mapping[str, Any]  # settings by dotted key


@dataclasses.dataclass(frozen=True)
class Config:
    """Checked and complete. `table` writes it down, and `from_table` makes the same one again."""

    code: Code
    seed: int
    vehicle: VehicleFile | None
    task: Task  # as it is scored
    aids: dict[str, Any]  # the `practice.…` settings: those of the task that differ in training
    learner: Learner
    network: Architecture
    given: MultirotorFile | None = None  # flown in every episode of a task that would draw its vehicles

    @staticmethod
    def from_table(code: Code, seed: int, table: Table, place: str = "the settings") -> Config:
        """`place` is where the vehicle's numbers came from, for messages."""
        learner, network = code.learner.template, Architecture(own=code.network and code.network.template)
        if code.network:
            table = {key: value for key, value in table.items() if key != "network.kind"}
        of_learning = {"learner": learner, "network": network}
        task, vehicle = build_task(code.task, table, place, of_learning)
        aids = tables.section(table, "practice")
        if fixed := aids.keys() & settings.with_role(task, "policy"):
            raise InputError(f"A policy depends on task.{min(fixed)}, so it cannot differ in practice.")
        with explained(f"Applying the settings to {code.learner.name}"):
            practised = settings.values(settings.configure(task, aids, "practice") if aids else task)
            learner = settings.configure(learner, tables.section(table, "learner"), "learner")
            network = settings.configure(network, tables.section(table, "network"), "network")
        task = with_inputs(task, network.features)
        with explained(f"{code.task.name}.actions"):
            learner.check(code.learner.name, task, network)
        return Config(
            code, check_seed(seed), vehicle, task, {key: practised[key] for key in aids}, learner, network
        )

    def table(self) -> dict[str, Any]:
        """Every setting, by dotted key."""
        sections = {
            "task": settings.values(self.task),
            "practice": self.aids,
            "learner": settings.values(self.learner),
            "network": settings.values(self.network) | {"kind": self.network.name},
            "vehicle": self.vehicle.model_dump() if self.vehicle else {},
        }
        return tables.flatten(sections)

    @property
    def about(self) -> str:
        flying = f" on {self.vehicle.name}" if self.vehicle else ""
        return f"{self.code.task.name}{flying} by {self.code.learner.name}"

    @functools.cached_property
    def practice(self) -> Task:
        """The task as it is trained on."""
        with explained(f"{type(self.task).__name__}.practice"):
            return with_inputs(self._aided().practice(), self.network.features)

    def check(self) -> None:
        """Refuse what cannot be done, and look for mistakes in a user's task."""
        check_task(self.code.task, self.task)
        if self.aids and (self.code.task.origin or self.aids.items() - self._recipes_aids()):
            checker.check_aids(self.task, self._aided())
        if self.code.task.origin and self.practice is not self.task:
            checker.check_practice(self.task, self.practice)

    def world(self, changes: Table) -> Task:
        """The task with its conditions or vehicle changed, for a trained policy to be tested in."""
        if not (changes := tables.flatten(changes)):
            return self.task
        fixed = settings.with_role(self.task, "policy")
        for key in changes:
            if key.startswith(("learner.", "network.", "practice.")) or key.removeprefix("task.") in fixed:
                raise InputError(
                    f"{key} is fixed by training. Here, set the task's conditions or `vehicle.…`."
                )
        kept = {key: value for key, value in self.table().items() if key.startswith(("task.", "vehicle."))}
        task, vehicle = build_task(self.code.task, kept | changes, "the settings")
        self._require_same_rotors(vehicle)
        task = with_inputs(task, self.network.features)
        if self.given and isinstance(task, AdaptAny):
            task = task.on(self.given.build())
        if self.code.task.origin:
            checker.check_world(self.task, task)
            for key in changes.keys() & self._own_keys():
                without, _ = build_task(self.code.task, kept | changes | {key: kept[key]}, "the settings")
                if settings.values(without) != settings.values(task):
                    checker.check_felt(key, task, without)
        return task

    def flying(self, vehicle: str | Path | None) -> Config:
        """With a preset or a vehicle file in place of its own, for a trained policy to be tested on."""
        if not vehicle:
            return self
        described = tables.read_toml(catalogue.find(vehicle))
        if isinstance(self.task, AdaptAny):
            given = kinds.parse(tables.nest(described), str(vehicle), MultirotorFile)
            assert isinstance(given, MultirotorFile)
            return dataclasses.replace(self, task=self.task.on(given.build()), given=given)
        kept = {key: value for key, value in self.table().items() if key.startswith("task.")}
        task, file = build_task(self.code.task, kept | tables.flatten({"vehicle": described}), str(vehicle))
        self._require_same_rotors(file)
        if isinstance(file, MultirotorFile) and file.measured != Measured():
            # How unsure a fit is matters to training, and not to a test.
            world = world_of(file.model_copy(update={"uncertainty": Uncertainty()}), task, {})
            table = kept | world | tables.flatten({"vehicle": described})
            task, _ = build_task(self.code.task, table, str(vehicle))
        return dataclasses.replace(self, task=with_inputs(task, self.network.features), vehicle=file)

    def _require_same_rotors(self, vehicle: VehicleFile | None) -> None:
        if len(getattr(vehicle, "rotor", ())) != len(getattr(self.vehicle, "rotor", ())):
            raise InputError(
                "The policy cannot fly a vehicle with another number of rotors. Train a new one."
            )

    def pilots_baseline(self) -> Controller:
        if isinstance(self.task, AdaptAny) and not self.given:
            raise InputError('The baseline of adapt-any must be told its vehicle, as in `vehicle="x500"`.')
        if not (baseline := tuned_baseline(self.task)):
            raise InputError(f"The task {self.code.task.name} has no baseline.")
        return baseline

    def baseline(self, changes: Table) -> Controller | None:
        """Like the policy, it is not told of changes to the world. Only those that choose it count."""
        choosing = {f"task.{key}" for key in settings.with_role(self.task, "baseline")}
        chosen = {key: value for key, value in tables.flatten(changes).items() if key in choosing}
        return tuned_baseline(self.world(chosen))

    def untrained_policy(self) -> Policy:
        return self.learner.untrained(self.task, self.network, generator_for("weights", self.seed))

    def initial_state(self) -> PyTree:
        with explained(f"{self.code.learner.name}.init"):
            state = self.learner.init(
                self.practice, self.untrained_policy(), generator_for("training", self.seed)
            )
        if not isinstance(getattr(state, "policy", None), Policy):
            raise InputError(f"{self.code.learner.name}.init must return a record with the field `policy`.")
        return state

    def _own_keys(self) -> set[str]:
        """Of the settings that the user's task has added, and that choose no baseline."""
        ours: Any = next(base for base in type(self.task).__mro__ if base.__module__.startswith("airschool."))
        return {
            f"task.{each.key}"
            for each in settings.declared(self.task)
            if each.role == "world" and each.path.partition(".")[0] not in ours.__dataclass_fields__
        }

    def _aided(self) -> Task:
        return settings.configure(self.task, self.aids, "practice") if self.aids else self.task

    def _recipes_aids(self) -> list[tuple[str, Any]]:
        return [
            item
            for recipe in self.task.recipes.values()
            for item in tables.section(recipe, "practice").items()
        ]


def build_task(
    source: Source, table: Table, place: str, others: Mapping[str, Any] | None = None
) -> tuple[Task, VehicleFile | None]:
    """The task with its vehicle and settings. `others` are the modules whose keys `table` may also hold."""
    require_usable_jax()
    task, vehicle = source.template, None
    slots, described = empty_slots(task), tables.section(table, "vehicle")
    if described and not slots:
        raise InputError(f"The task {source.name} has no vehicle to choose. Leave the vehicle out.")
    modules = {"task": task, **({"practice": task, **others} if others else {})}
    known = [f"{name}.{key}" for name, module in modules.items() for key in settings.values(module)]
    for key in table:
        if key not in known and not key.startswith("vehicle."):
            if key.startswith("task.") and key.removeprefix("task.") in vars(type(task)):
                raise InputError(
                    f"{key} is no setting. To make it one, give it a type and a number, text or tuple, as in "
                    "`height: float = 6.0`."
                )
            of_vehicle = [f"vehicle.{name}" for slot in slots for name in slot.form.model_fields]
            raise unknown("setting", key, known + of_vehicle)
    built = {}
    for slot in slots:
        # The run's vehicle goes wherever the first one's name stands. Any other keeps its own.
        if slot.default == slots[0].default:
            vehicle = kinds.parse(tables.nest(described), place, slot.form)
            built[slot.path] = vehicle.build()
        else:
            own = tables.nest(tables.read_toml(catalogue.find(slot.default)))
            built[slot.path] = kinds.parse(own, slot.default, slot.form).build()
    with explained(f"Applying the settings to {source.name}"):
        return _in_step(settings.configure(task, tables.section(table, "task"), "task", built)), vehicle


def with_inputs(task: Task, features: bool) -> Task:
    """The task as the setting `network.features` leaves it."""
    return task if features else dataclasses.replace(task, plain_inputs=True)


def _in_step(task: Task) -> Task:
    """With each of its drones set to step once in the task's period."""
    periods = {
        f"{name}.period": task.period
        for name, part in vars(task).items()
        if isinstance(part, Drone) and part.period != task.period
    }
    return settings.replaced(task, periods) if periods else task


def require_usable_jax() -> None:
    memory.require_address_space()
    if jax.config.values["jax_enable_x64"]:
        raise InputError("airschool computes in single precision. Turn off JAX's `jax_enable_x64` option.")


def check_task(source: Source, task: Task) -> None:
    if source.origin:
        checker.check_task(task)
    with explained(f"{type(task).__name__}.check"):
        task.check()


def same_reward(tasks: list[Task]) -> bool:
    """Whether they all pay alike and for as long, so that their returns can be compared."""
    distinct = {(type(task), repr(jax.tree.flatten(task))): task for task in tasks}
    if len(distinct) < 2:
        return True
    first, *others = distinct.values()
    wanted = _payment(first)
    return all(_payment(task) == wanted for task in others)


def _payment(task: Task) -> tuple[str, int]:
    return tracing.fingerprint(task.rewards, *blank(first_step, task)), task.time_limit
