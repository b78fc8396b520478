"""Gazebo's plug-ins, which SDF and URDF share. They are read as settings, and never loaded."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from airschool.core.errors import InputError
from airschool.importers.documents import listed, number
from airschool.importers.draft import Draft, DraftRotor
from airschool.importers.geometry import Transform, transform
from airschool.importers.sdf_elements import not_understood, text_of

# With the scope of its model: the names of the models around it, each followed by "::".
type Plugin = tuple[str, Element]

# gz-sim's MulticopterMotorModel, and the gazebo_motor_model of Gazebo Classic that it came from, agree.
DEFAULTS = {
    "motorConstant": 8.54858e-6,  # N s²
    "momentConstant": 0.016,  # m
    "maxRotVelocity": 838.0,  # rad/s
    "timeConstantUp": 0.0125,  # s
    "timeConstantDown": 0.025,  # s
    "rotorDragCoefficient": 1e-4,  # N s/m for each rad/s
    "rollingMomentCoefficient": 1e-6,  # N s for each rad/s
}
_OTHER_SETTINGS = re.compile(
    "jointName|linkName|turningDirection|motorType|motorNumber|actuator_number|rotorVelocitySlowdownSim"
    "|reversible|joint_control_pid|robotNamespace|.*Topic"
)
_MOTOR = re.compile("multicopter.?motor.?model|gazebo_motor_model", re.IGNORECASE)
_FORCE = re.compile("lift.?drag|aerodynamic|hydrodynamic|buoyancy|thruster|motor.?model", re.IGNORECASE)


def add_motors(
    draft: Draft, plugins: Sequence[Plugin], links: Mapping[str, Transform], joints: Mapping[str, Transform]
) -> None:
    """Thrust is the motor constant times speed squared, and each rotor's drag goes with its speed."""
    motors = sorted((each for each in plugins if _is_motor(each[1])), key=_motor_number)
    others = [_title(plugin) for _, plugin in plugins if not _is_motor(plugin)]
    forces = [title for title in others if _FORCE.search(title)]
    if motors and forces:
        raise not_understood(f"the plug-in {listed(forces)}")
    if others:
        draft.note(f"Left out: the plug-ins {listed(others)}.")
    if not motors:
        return
    from airschool.vehicles.body import GRAVITY  # This loads JAX, which a refusal need not wait for.

    hover_thrust = GRAVITY * abs(sum(part.mass for part in draft.parts)) / len(motors)
    drag, defaulted = 0.0, set()
    for scope, plugin in motors:
        settings = _settings(plugin)
        defaulted |= {name for name in DEFAULTS if not text_of(plugin, name)}
        rotor = DraftRotor(
            frame=_hub(scope, plugin, links, joints),
            anticlockwise=text_of(plugin, "turningDirection").lower() == "ccw",
            thrust=(0.0, 0.0, settings["motorConstant"] * settings["maxRotVelocity"] ** 2),
            torque_per_thrust=settings["momentConstant"],
            lag=(settings["timeConstantUp"], settings["timeConstantDown"]),
            top_speed=settings["maxRotVelocity"],
        )
        draft.rotors.append(rotor)
        drag += settings["rotorDragCoefficient"] * (hover_thrust / settings["motorConstant"]) ** 0.5
        if settings["rollingMomentCoefficient"]:
            draft.note("Left out: the rotors' rolling moment in sideways flight (rollingMomentCoefficient).")
        if text_of(plugin, "reversible").lower() in ("true", "1"):
            draft.note("Assumed: the rotors turn one way only. The file makes them reversible.")
        if not text_of(plugin, "turningDirection"):
            draft.note("Assumed: a motor with no turningDirection turns clockwise, as in Gazebo.")
    if defaulted := defaulted - {"rollingMomentCoefficient"}:
        values = ", ".join(f"{name} {DEFAULTS[name]:g}" for name in sorted(defaulted))
        draft.note(f"Assumed: the motor plug-in's defaults where the file is silent: {values}.")
    if drag:
        draft.drag["linear"] = [drag, drag, 0.0]
        draft.note("Assumed: the rotors' drag stays as it is in a hover.")


def _title(plugin: Element) -> str:
    return plugin.get("filename") or plugin.get("name", "")


def _is_motor(plugin: Element) -> bool:
    if _MOTOR.search(f"{plugin.get('filename')} {plugin.get('name')}"):
        return True
    # Many projects build the same plug-in under a name of their own.
    return plugin.find("motorConstant") is not None


def _motor_number(motor: Plugin) -> float:
    _, plugin = motor
    return number(text_of(plugin, "actuator_number") or text_of(plugin, "motorNumber", "0"), "motorNumber")


def _settings(plugin: Element) -> dict[str, float]:
    for child in plugin:
        if child.tag not in DEFAULTS and not _OTHER_SETTINGS.fullmatch(child.tag):
            raise not_understood(f"<{child.tag[:60]}> in a motor plug-in")
    if (kind := text_of(plugin, "motorType", "velocity")) != "velocity":
        raise not_understood(f"a motor whose motorType is {kind[:60]!r} and not 'velocity'")
    settings = {name: number(text_of(plugin, name, str(default)), name) for name, default in DEFAULTS.items()}
    is_turning = text_of(plugin, "turningDirection", "cw").lower() in ("cw", "ccw")
    if not is_turning or min(settings["motorConstant"], settings["maxRotVelocity"]) <= 0:
        raise InputError(
            f"The motor on {listed([text_of(plugin, 'linkName')])} needs a turningDirection of cw or ccw, "
            "and a motorConstant and maxRotVelocity above zero."
        )
    return settings


def _hub(
    scope: str, plugin: Element, links: Mapping[str, Transform], joints: Mapping[str, Transform]
) -> Transform:
    """Thrust is along the link's z. The link spins about its joint, so on average it pushes there."""
    link, joint = scope + text_of(plugin, "linkName"), scope + text_of(plugin, "jointName")
    if link not in links:
        raise InputError(f"A motor's linkName is {listed([link])}, and the model has no link of that name.")
    x, y, _ = (np.linalg.inv(links[link]) @ joints.get(joint, links[link]))[:3, 3]
    return links[link] @ transform([x, y, 0])
