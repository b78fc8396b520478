"""URDF, with rotors from gym-pybullet-drones' `properties` or from Gazebo's motor plug-ins."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from airschool.core.errors import InputError
from airschool.importers.documents import MOMENTS, number, numbers, pose, tensor
from airschool.importers.draft import Draft, DraftRotor, MassPart, Transform
from airschool.importers.gazebo import add_motors

PYBULLET_GRAVITY = 9.8  # m/s², by which that simulator turns thrust to weight into a top speed
RPM = 2 * np.pi / 60


def read(root: Element, path: Path) -> Draft:
    draft = Draft(root.get("name", path.stem))
    frames: dict[str, Transform] = {}
    centres: dict[str, Transform] = {}  # of mass
    joints = {_attribute(joint, "child", "link"): joint for joint in root.findall("joint")}

    def frame_of(link: str | None) -> Transform:
        if link not in joints:
            return np.eye(4)
        return frame_of(_attribute(joints[link], "parent", "link")) @ _origin(joints[link])

    for link in root.findall("link"):
        name, inertial = link.get("name", ""), link.find("inertial")
        frames[name] = centres[name] = frame_of(name)
        if inertial is not None:
            centres[name] = frames[name] @ _origin(inertial)
            mass = number(_attribute(inertial, "mass", "value"), "mass")
            moments = [number(_attribute(inertial, "inertia", each) or "0", each) for each in MOMENTS]
            draft.parts.append(MassPart(mass, centres[name], tensor(*moments)))
    properties = root.find("properties")
    if properties is None:
        add_motors(draft, [("", plugin) for plugin in root.iter("plugin")], frames)
    else:
        propellers = [centres[name] for name in sorted(centres) if re.fullmatch(r"prop\d_link", name)]
        _add_pybullet_rotors(draft, properties, propellers)
    return draft


def _add_pybullet_rotors(draft: Draft, properties: Element, frames: list[Transform]) -> None:
    """Its coefficients are for speeds in revolutions a minute."""
    kf, km, thrust_to_weight = (number(properties.get(name), name) for name in ("kf", "km", "thrust2weight"))
    hover_thrust = PYBULLET_GRAVITY * sum(part.mass for part in draft.parts) / max(len(frames), 1)
    if min(kf, thrust_to_weight, hover_thrust) <= 0:
        raise InputError("The model's kf, thrust2weight and mass must be above zero.")
    full_thrust = thrust_to_weight * hover_thrust
    for place, frame in enumerate(frames):
        rotor = DraftRotor(
            frame=frame,
            anticlockwise=place % 2 == 0,
            thrust=(0.0, 0.0, full_thrust),
            torque_per_thrust=km / kf,
            top_speed=RPM * (full_thrust / kf) ** 0.5,
        )
        draft.rotors.append(rotor)
    summed_speeds = len(frames) * RPM * (hover_thrust / kf) ** 0.5
    draft.drag = [
        summed_speeds * number(properties.get(f"drag_coeff_{axes}", "0"), "drag")
        for axes in ("xy", "xy", "z")
    ]
    draft.notes.append(
        "Assumed: prop0 turns anticlockwise and the rest alternate, as in gym-pybullet-drones' code for "
        "its Crazyflies."
    )
    draft.notes.append("Assumed: the rotors' drag stays as it is in a hover.")


def _attribute(element: Element, child: str, name: str) -> str | None:
    found = element.find(child)
    return None if found is None else found.get(name)


def _origin(element: Element) -> Transform:
    position = numbers(_attribute(element, "origin", "xyz") or "0 0 0", "xyz", 3)
    angles = numbers(_attribute(element, "origin", "rpy") or "0 0 0", "rpy", 3)
    return pose(position, angles)
