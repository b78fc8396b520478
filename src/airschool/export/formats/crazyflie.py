"""An out-of-tree controller app for the Crazyflie's own firmware."""

import numpy as np

from airschool.core.errors import InputError
from airschool.export.c_source import plain, templates
from airschool.export.formats import c
from airschool.export.job import Export, Job
from airschool.export.step import Step
from airschool.tasks.adaptive.adapt_any import AdaptAny
from airschool.tasks.drone_task import DroneTask

INPUTS = ["position", "quaternion", "velocity", "body_rate", "target", "target_velocity", "target_heading"]
MASSES, ARMS = (0.02, 0.06), (0.035, 0.06)  # kg and m: every Crazyflie 2.x, with room for decks
# The signs of x, y and the yaw torque, for M1 to M4.
LAYOUT = [[1, -1, -1, 1], [-1, -1, 1, 1], [-1, 1, -1, 1]]


def check(step: Step) -> DroneTask:
    """Refuses a policy that needs inputs a Crazyflie lacks, or was trained for another vehicle."""
    task = step.task
    if not isinstance(task, DroneTask) or [*step.inputs] != INPUTS:
        raise InputError(
            "This policy needs inputs that a Crazyflie's firmware does not have: that "
            "gives a state and a setpoint. Export it with --format c, or train a task such as hover."
        )
    vehicle = task.drone.vehicle
    if np.sign([[*vehicle.rotor_x], [*vehicle.rotor_y], [*vehicle.yaw_per_thrust]]).tolist() != LAYOUT:
        raise InputError(
            "The policy's rotors are not a Crazyflie's: front right (anticlockwise), rear right, rear left "
            "and front left. Train with --vehicle crazyflie."
        )
    if isinstance(task, AdaptAny):
        masses = task.designs.mass
        fits, trained = masses[0] <= 0.03 <= masses[1], "{:g} to {:g} kg".format(*masses)
    else:
        fits = MASSES[0] <= float(vehicle.mass) <= MASSES[1] and ARMS[0] <= float(vehicle.arm) <= ARMS[1]
        trained = f"{vehicle.mass:g} kg with arms of {vehicle.arm:.3g} m"
    if not fits:
        raise InputError(
            f"The policy was trained for a vehicle of {trained}, which is no Crazyflie. Train with --vehicle "
            "crazyflie or crazyflie-brushless, or train adapt-any."
        )
    return task


def export(job: Job) -> Export:
    task = check(job.step)
    made = c.export(job)
    for line in made.budget:
        if line.used > line.available:
            raise InputError(
                f"The policy does not fit a Crazyflie: its {line.name} is {line.used:,} {line.unit}, against "
                f"{line.available:,}. Make a smaller one with `airschool distill`."
            )
    app = {name: text.encode() for name, text in app_files(task, job.about).items()}
    return made._replace(files={f"src/{name}": content for name, content in made.files.items()} | app)


def app_files(task: DroneTask, about: str) -> dict[str, str]:
    values = {
        "about": plain(about),
        "curve": None if isinstance(task, AdaptAny) else [*task.drone.vehicle.thrust_curve],
        "ticks": round(task.period * 1000),
        "mass": task.drone.vehicle.mass,
    }
    return {
        "src/controller_airschool.c": templates.get_template("crazyflie/controller.c.jinja").render(values),
        "README.md": templates.get_template("crazyflie/README.md.jinja").render(values),
        "Makefile": templates.get_template("crazyflie/Makefile.jinja").render(),
        "app-config": "CONFIG_CONTROLLER_OOT=y\n",
        "Kbuild": "obj-y += src/\n",
        "src/Kbuild": "obj-y += controller_airschool.o policy.o self_test.o\n",
    }
