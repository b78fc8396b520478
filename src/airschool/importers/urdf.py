"""URDF, with rotors from gym-pybullet-drones' `properties` or from Gazebo's motor plug-ins."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from airschool.core.errors import InputError
from airschool.importers.documents import MOMENTS, number, numbers, pose, tensor
from airschool.importers.draft import Draft, Part, Rotor
from airschool.importers.gazebo import add_motors

PYBULLET_GRAVITY = 9.8  # m/s², by which that simulator turns thrust to weight into a top speed
RPM = 2 * np.pi / 60


def read(root: Element, path: Path) -> Draft:
    draft, frames, centres = Draft(root.get("name", path.stem)), {}, {}
    joints = {_attribute(joint, "child", "link"): joint for joint in root.findall("joint")}

    def frame_of(link: str | None) -> np.ndarray:
        joint = joints.get(link)
        return np.eye(4) if joint is None else frame_of(_attribute(joint, "parent", "link")) @ _origin(joint)

    for link in root.findall("link"):
        name, inertial = link.get("name", ""), link.find("inertial")
        frames[name] = frame_of(name)
        centres[name] = frames[name] if inertial is None else frames[name] @ _origin(inertial)
        if inertial is not None:
            moments = (number(_attribute(inertial, "inertia", each) or "0", each) for each in MOMENTS)
            draft.parts.append(
                Part(number(_attribute(inertial, "mass", "value"), "mass"), centres[name], tensor(*moments))
            )
    if (properties := root.find("properties")) is None:
        add_motors(draft, (("", plugin) for plugin in root.iter("plugin")), frames)
    else:
        _add_pybullet_rotors(
            draft,
            properties,
            [centres[name] for name in sorted(centres) if re.fullmatch(r"prop\d_link", name)],
        )
    return draft


def _add_pybullet_rotors(draft: Draft, properties: Element, frames: list[np.ndarray]) -> None:
    """Its coefficients are for speeds in revolutions a minute."""
    thrust, torque, lift = (number(properties.get(name), name) for name in ("kf", "km", "thrust2weight"))
    hover = PYBULLET_GRAVITY * sum(part.mass for part in draft.parts) / max(len(frames), 1)
    if min(thrust, lift, hover) <= 0:
        raise InputError("The model's kf, thrust2weight and mass must be above zero.")
    for place, frame in enumerate(frames):
        draft.rotors.append(
            Rotor(
                frame,
                place % 2 == 0,
                (0.0, 0.0, lift * hover),
                torque / thrust,
                None,
                RPM * (lift * hover / thrust) ** 0.5,
            )
        )
    speeds = len(frames) * RPM * (hover / thrust) ** 0.5
    draft.drag = [
        speeds * number(properties.get(f"drag_coeff_{axes}", "0"), "drag") for axes in ("xy", "xy", "z")
    ]
    draft.notes.append(
        "Assumed: prop0 turns anticlockwise and the rest alternate, as in gym-pybullet-drones' code for "
        "its Crazyflies."
    )
    draft.notes.append("Assumed: the rotors' drag stays as it is in a hover.")


def _attribute(element: Element, child: str, name: str) -> str | None:
    found = element.find(child)
    return None if found is None else found.get(name)


def _origin(element: Element) -> np.ndarray:
    return pose(
        *(numbers(_attribute(element, "origin", name) or "0 0 0", name, 3) for name in ("xyz", "rpy"))
    )
