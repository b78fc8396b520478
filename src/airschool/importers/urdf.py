"""URDF, with rotors from gym-pybullet-drones' `properties` or from Gazebo's motor plug-ins."""

import functools
import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from airschool.core.errors import InputError
from airschool.importers.documents import listed, number, numbers
from airschool.importers.draft import Draft, DraftRotor, MassPart
from airschool.importers.gazebo import add_motors
from airschool.importers.geometry import MOMENTS, Transform, pose, tensor
from airschool.importers.sdf_elements import not_understood

PYBULLET_GRAVITY = 9.8  # m/s², by which that simulator turns thrust to weight into a top speed
RPM = 2 * np.pi / 60
_ATTRIBUTES = {"origin": ("xyz", "rpy"), "mass": ("value",), "inertia": MOMENTS}


def read(root: Element, path: Path) -> Draft:
    draft = Draft(root.get("name", path.stem))
    frames: dict[str, Transform] = {}
    centres: dict[str, Transform] = {}  # of mass
    joints = {_attribute(joint, "child", "link"): joint for joint in root.findall("joint")}

    @functools.cache
    def frame_of(link: str | None) -> Transform:
        if link not in joints:
            return np.eye(4)
        return frame_of(_attribute(joints[link], "parent", "link")) @ _origin(joints[link])

    _check(root, path)
    for link in root.findall("link"):
        name, inertial = link.get("name", ""), link.find("inertial")
        frames[name] = centres[name] = frame_of(name)
        if inertial is not None:
            centres[name] = frames[name] @ _origin(inertial)
            mass = number(_attribute(inertial, "mass", "value"), "mass")
            moments = [number(_attribute(inertial, "inertia", each) or "0", each) for each in MOMENTS]
            draft.parts.append(MassPart(mass, centres[name], tensor(*moments)))
    draft.landmarks = centres
    properties = root.find("properties")
    propellers = [centres[name] for name in sorted(centres) if re.fullmatch(r"prop\d_link", name)]
    if properties is not None and propellers:
        is_racer = any(re.search(r"(?<![a-z])race", name.lower()) for name in (draft.name, path.stem))
        _add_pybullet_rotors(draft, properties, propellers, is_racer)
    else:
        add_motors(
            draft,
            [("", plugin) for plugin in root.findall("gazebo/plugin") + root.findall("plugin")],
            frames,
            {},
        )
    return draft


def _check(root: Element, path: Path) -> None:
    """Refuse what would put a part in the wrong place, or leave its mass out."""
    links = {link.get("name") for link in root.findall("link")}
    children = [_attribute(joint, "child", "link") for joint in root.findall("joint")]
    parents = [_attribute(joint, "parent", "link") for joint in root.findall("joint")]
    if len(links) < len(root.findall("link")) or len(set(children)) < len(children):
        raise InputError(f"In {path}, two links share a name, or two joints share a child.")
    if absent := [str(name) for name in parents + children if name not in links and name != "world"]:
        raise InputError(f"In {path}, a joint names the link {listed(absent)}, which is not there.")
    for element in root.findall("gazebo/*"):
        if element.tag in ("include", "link", "model", "inertial", "mass"):
            raise not_understood(f"<{element.tag}> in a <gazebo>")
    for element in root.findall("link/inertial/*") + root.findall("joint/origin"):
        if element.tag not in _ATTRIBUTES:
            raise not_understood(f"<{element.tag[:60]}> in an <inertial>")
        if strays := [name for name in element.attrib if name not in _ATTRIBUTES[element.tag]]:
            raise not_understood(f"the attribute {listed(strays)} of <{element.tag}>")


def _add_pybullet_rotors(draft: Draft, properties: Element, frames: list[Transform], is_racer: bool) -> None:
    """Its coefficients are for speeds in revolutions a minute."""
    kf, km, thrust_to_weight = (number(properties.get(name), name) for name in ("kf", "km", "thrust2weight"))
    hover_thrust = PYBULLET_GRAVITY * sum(part.mass for part in draft.parts) / len(frames)
    if min(kf, thrust_to_weight, hover_thrust) <= 0:
        raise InputError("The model's kf, thrust2weight and mass must be above zero.")
    full_thrust = thrust_to_weight * hover_thrust
    for place, frame in enumerate(frames):
        rotor = DraftRotor(
            frame=frame,
            anticlockwise=(place % 2 == 0) != is_racer,  # Its code negates the racer's torques.
            thrust=(0.0, 0.0, full_thrust),
            torque_per_thrust=km / kf,
            top_speed=RPM * (full_thrust / kf) ** 0.5,
        )
        draft.rotors.append(rotor)
    summed_speeds = len(frames) * RPM * (hover_thrust / kf) ** 0.5
    draft.drag["linear"] = [
        summed_speeds * number(properties.get(f"drag_coeff_{axes}", "0"), "drag")
        for axes in ("xy", "xy", "z")
    ]
    spin, model = ("clockwise", "racer") if is_racer else ("anticlockwise", "Crazyflies")
    draft.notes.append(
        f"Assumed: prop0 turns {spin} and the rest alternate, as in gym-pybullet-drones' code for its "
        f"{model}. The file does not say."
    )
    draft.notes.append("Assumed: the rotors' drag stays as it is in a hover.")


def _attribute(element: Element, child: str, name: str) -> str | None:
    found = element.find(child)
    return None if found is None else found.get(name)


def _origin(element: Element) -> Transform:
    position = numbers(_attribute(element, "origin", "xyz") or "0 0 0", "xyz", 3)
    angles = numbers(_attribute(element, "origin", "rpy") or "0 0 0", "rpy", 3)
    return pose(position, angles)
