"""An out-of-tree controller app for the Crazyflie's own firmware."""

from typing import Any

import numpy as np

from airschool.core.errors import InputError
from airschool.export.budget import Line
from airschool.export.c import Source, plain, templates
from airschool.export.step import Step

MASSES, ARMS = (0.02, 0.06), (0.035, 0.06)  # kg and m: every Crazyflie 2.x, with room for decks
# The signs of x, y and the yaw torque, for M1 to M4.
LAYOUT = [[1, -1, -1, 1], [-1, -1, 1, 1], [-1, 1, -1, 1]]


def check(step: Step) -> None:
    """Refuses a policy that needs inputs a Crazyflie lacks, or was trained for another vehicle."""
    task: Any = step.controller.task
    if not step.takes_state:
        raise InputError(
            "This policy needs its task's own observation, which a Crazyflie's firmware does not have: that "
            "gives a state and a setpoint. Export it with --format c, or train a task such as hover."
        )
    vehicle = task.vehicle
    if np.sign([[*vehicle.rotor_x], [*vehicle.rotor_y], [*vehicle.yaw_per_thrust]]).tolist() != LAYOUT:
        raise InputError(
            "The policy's rotors are not a Crazyflie's: front right (anticlockwise), rear right, rear left "
            "and front left. Train with --vehicle crazyflie."
        )
    if masses := task.any_vehicle():
        fits, trained = masses[0] <= 0.03 <= masses[1], "{:g} to {:g} kg".format(*masses)
    else:
        fits = MASSES[0] <= vehicle.mass <= MASSES[1] and ARMS[0] <= vehicle.arm <= ARMS[1]
        trained = f"{vehicle.mass:g} kg with arms of {vehicle.arm:.3g} m"
    if not fits:
        raise InputError(
            f"The policy was trained for a vehicle of {trained}, which is no Crazyflie. Train with --vehicle "
            "crazyflie or crazyflie-brushless, or train adapt-any."
        )


def app(step: Step, source: Source, about: str, budget: list[Line]) -> dict[str, str]:
    for line in budget:
        if line.used > line.available:
            raise InputError(
                f"The policy does not fit a Crazyflie: its {line.name} is {line.used:,} {line.unit}, against "
                f"{line.available:,}. Make a smaller one with `airschool distill`."
            )
    task: Any = step.controller.task
    curve = None if task.any_vehicle() else [*task.vehicle.thrust_curve]
    values = {
        "about": plain(about),
        "curve": curve,
        "ticks": round(task.period * 1000),
        "mass": task.vehicle.mass,
    }
    return {
        **{f"src/{name}": text for name, text in source.files.items()},
        "src/controller_airschool.c": templates.get_template("crazyflie/controller.c.jinja").render(values),
        "README.md": templates.get_template("crazyflie/README.md.jinja").render(values),
        "Makefile": templates.get_template("crazyflie/Makefile.jinja").render(),
        "app-config": "CONFIG_CONTROLLER_OOT=y\n",
        "Kbuild": "obj-y += src/\n",
        "src/Kbuild": "obj-y += controller_airschool.o policy.o self_test.o\n",
    }
