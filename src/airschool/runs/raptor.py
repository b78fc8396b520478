"""The student that `--format px4-raptor` writes, trained for a run's vehicle."""

import tempfile
from typing import TYPE_CHECKING, Any

from airschool.config.resolving import resolve
from airschool.core.errors import InputError
from airschool.export.flightworthy import QUADROTOR_X, require_success
from airschool.rollout.computer import FlightComputer
from airschool.tasks.adaptive.adapt_any import AdaptAny
from airschool.tasks.drone_task import DroneTask
from airschool.tasks.raptor import Raptor, RaptorNetwork

if TYPE_CHECKING:
    from airschool.runs.run import Run

OF_THE_VEHICLE = (
    "vehicle.",
    "task.estimator",
    "task.noise.",
    "task.delay",
    "task.buffeting.",
    "task.imperfections.added_",
)


def student_of(run: "Run") -> tuple[FlightComputer, dict[str, Any]]:
    """With its evaluation. It learns from the physics: a teacher's commands rest on inputs that it lacks."""
    task = run.config.task
    if not isinstance(task, DroneTask) or isinstance(task, AdaptAny):
        raise InputError(
            "The file for mc_raptor is trained for the run's own multirotor, and this run has none. Train a "
            "task such as hover with your --vehicle, and export that."
        )
    if task.drone.vehicle.layout() != QUADROTOR_X:
        raise InputError(
            "mc_raptor flies four rotors in an X: front right (anticlockwise), rear right, rear left and "
            "front left. Put them in that order in the vehicle's file, or use --format px4."
        )
    kept = {key: value for key, value in run.config.table().items() if key.startswith(OF_THE_VEHICLE)}
    config = resolve(Raptor, seed=run.config.seed, changes=kept | {"network.kind": RaptorNetwork})
    with tempfile.TemporaryDirectory() as folder:
        student = run.create(config, folder)
        result = student.train()
        require_success(result["policy"]["success_rate"])
        return student.controller(), result
