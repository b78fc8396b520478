"""MuJoCo's MJCF. A rotor is a motor that pushes at a site and twists about its push."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from airschool.core.errors import InputError
from airschool.importers.documents import Documents, number, numbers, tensor, z_along
from airschool.importers.draft import Draft, DraftRotor, MassPart, Matrix, Transform, transform

type Attributes = Mapping[str, str]


def read(root: Element, path: Path, documents: Documents) -> Draft:
    reader = _MjcfReader(root, path, documents)
    free = [body for body in root.findall("worldbody/body") if _is_free(body)]
    if len(free) != 1:
        raise InputError(f"{path} must have one free body, the vehicle, and has {len(free)}.")
    reader.add_body(free[0], np.eye(4), "main")
    reader.add_rotors(root.findall("actuator/*"))
    return reader.draft


class _MjcfReader:
    """Expands the includes of `root` in place, and reads elements by its defaults and compiler settings."""

    def __init__(self, root: Element, path: Path, documents: Documents) -> None:
        self._path, self._documents = path, documents
        self._include(root, (path.resolve(),))
        self._compiler = {key: value for each in root.findall("compiler") for key, value in each.items()}
        self._defaults: dict[str, dict[str, Attributes]] = {"main": {}}  # by class, then by kind of element
        for default in root.findall("default"):
            self._inherit(default, self._defaults["main"])
        self._sites: dict[str, Transform] = {}
        self.draft = Draft(root.get("model", path.stem))

    def _include(self, parent: Element, files: tuple[Path, ...]) -> None:
        for child in list(parent):
            if child.tag == "include":
                file = self._path.parent / child.get("file", "")
                inner = self._documents.root(file, files)
                self._include(inner, (*files, file.resolve()))
                place = list(parent).index(child)
                parent[place : place + 1] = list(inner)
            else:
                self._include(child, files)

    def _inherit(self, default: Element, outer: Mapping[str, Attributes]) -> None:
        own = dict(outer)
        for element in default:
            if element.tag != "default":
                own[_kind(element)] = {**outer.get(_kind(element), {}), **element.attrib}
        self._defaults[default.get("class", "main")] = own
        for inner in default.findall("default"):
            self._inherit(inner, own)

    def _resolved(self, element: Element, inherited: str) -> Attributes:
        name = element.get("class", inherited)
        if name not in self._defaults:
            raise InputError(f"{self._path} uses the class {name!r}, which it does not define.")
        return {**self._defaults[name].get(_kind(element), {}), **element.attrib}

    def add_body(self, body: Element, frame: Transform, inherited: str) -> None:
        """`inherited` is the class of defaults that the bodies around it give."""
        inherited, inertial = body.get("childclass", inherited), body.find("inertial")
        if inertial is not None and self._compiler.get("inertiafromgeom") != "true":
            moments = inertial.get("fullinertia") or f"{inertial.get('diaginertia', '')} 0 0 0"
            mass = number(inertial.get("mass"), "mass")
            centre = frame @ self._pose(inertial.attrib)
            self.draft.parts.append(MassPart(mass, centre, tensor(*numbers(moments, "inertia", 6))))
        else:
            for element in body.findall("geom"):
                geom = self._resolved(element, inherited)
                if number(geom.get("mass") or geom.get("density", "1"), "mass") != 0:
                    self.draft.parts.append(self._solid(geom, frame))
        for site in body.findall("site"):
            self._sites[site.get("name", "")] = frame @ self._pose(self._resolved(site, inherited))
        for inner in body.findall("body") + body.findall("frame"):
            self.add_body(inner, frame @ self._pose(inner.attrib), inherited)

    def _pose(self, values: Attributes) -> Transform:
        rotation = self._rotation(values)
        return transform(numbers(values.get("pos", "0 0 0"), "pos", 3), rotation)

    def _rotation(self, values: Attributes) -> Matrix:
        degrees = self._compiler.get("angle", "degree") == "degree"
        if "quat" in values:
            return Rotation.from_quat(numbers(values["quat"], "quat", 4), scalar_first=True).as_matrix()
        if "euler" in values:
            # MuJoCo's lower case turns with the body, where SciPy's upper case does.
            sequence = self._compiler.get("eulerseq", "xyz").swapcase()
            return Rotation.from_euler(sequence, numbers(values["euler"], "euler", 3), degrees).as_matrix()
        if "axisangle" in values:
            *axis, angle = numbers(values["axisangle"], "axisangle", 4)
            return Rotation.from_rotvec(angle * np.array(axis) / np.linalg.norm(axis), degrees).as_matrix()
        if "zaxis" in values:
            return z_along(numbers(values["zaxis"], "zaxis", 3))
        if "xyaxes" in values:
            axes = numbers(values["xyaxes"], "xyaxes", 6).reshape(2, 3)
            rotation, _ = Rotation.align_vectors(axes, np.eye(3)[:2], weights=[np.inf, 1])  # x is exact
            return rotation.as_matrix()
        return np.eye(3)

    def _solid(self, geom: Attributes, frame: Transform) -> MassPart:
        kind = geom.get("type", "mesh" if "mesh" in geom else "sphere")
        if kind not in ("sphere", "ellipsoid", "box", "cylinder", "capsule"):
            raise InputError(
                f"In {self._path}, a {kind} has mass, and its shape is not read. Give its body an <inertial>."
            )
        size, pose = np.resize(numbers(geom.get("size"), "size"), 3), self._pose(geom)
        if "fromto" in geom:
            start, end = numbers(geom["fromto"], "fromto", 6).reshape(2, 3)
            pose = transform((start + end) / 2, z_along(end - start))
            half_length = np.linalg.norm(end - start) / 2
            if kind in ("cylinder", "capsule"):
                size = np.array([size[0], half_length, 0])
            else:
                size = np.array([size[0], size[0], half_length])
        if kind == "sphere":
            size = np.full(3, size[0])
        volume, mean_squares = _moments(kind, size)
        if "mass" in geom:
            mass = number(geom["mass"], "mass")
        else:
            mass = volume * number(geom.get("density", "1000"), "density")
        return MassPart(mass, frame @ pose, mass * np.diag(mean_squares.sum() - mean_squares))

    def add_rotors(self, actuators: list[Element]) -> None:
        for motor in [self._resolved(actuator, "main") for actuator in actuators]:
            if motor.get("site") in self._sites:
                self.draft.rotors.append(self._rotor(motor))
        self.draft.notes.append(
            "Assumed: thrust goes with the square of the command. In MuJoCo it is commanded directly."
        )

    def _rotor(self, motor: Attributes) -> DraftRotor:
        gear = np.pad(numbers(motor.get("gear", "1"), "gear"), (0, 6))
        force, torque = gear[:3], gear[3:6]  # for a control of 1
        if not force.any():
            raise InputError(
                f"{self._path} has no rotors: it is driven by one thrust and by moments. Start from "
                "`airschool vehicle new`, with its mass."
            )
        thrust = np.linalg.norm(force)
        torque_per_thrust = torque @ force / thrust**2
        _, most_control = numbers(motor.get("ctrlrange"), "ctrlrange", 2)
        gain = numbers(motor.get("gainprm", "1"), "gainprm")[0]
        lag = 0.0
        if motor.get("dyntype", "").startswith("filter"):
            lag = float(numbers(motor.get("dynprm", "1"), "dynprm")[0])
        return DraftRotor(
            frame=self._sites[motor["site"]] @ transform([0, 0, 0], z_along(force)),
            anticlockwise=torque_per_thrust < 0,
            thrust=(0.0, 0.0, thrust * most_control * gain),
            torque_per_thrust=abs(torque_per_thrust),
            lag=(lag, lag) if lag else None,
        )


def _is_free(body: Element) -> bool:
    return body.find("freejoint") is not None or body.find("joint[@type='free']") is not None


def _kind(element: Element) -> str:
    return "motor" if element.tag == "general" else element.tag


def _moments(kind: str, size: Float[np.ndarray, "3"]) -> tuple[float, Float[np.ndarray, "3"]]:
    """A solid's volume, and the mean square of each coordinate within it. Sizes are half lengths."""
    if kind == "box":
        return 8 * size.prod(), size**2 / 3
    if kind in ("sphere", "ellipsoid"):
        return 4 / 3 * np.pi * size.prod(), size**2 / 5
    radius, half = size[:2]
    tube = 2 * np.pi * radius**2 * half
    caps = 4 / 3 * np.pi * radius**3 if kind == "capsule" else 0.0
    in_tube = np.array([radius**2 / 4, radius**2 / 4, half**2 / 3])
    in_caps = np.array([0, 0, half**2 + 0.75 * half * radius]) + radius**2 / 5
    return tube + caps, (tube * in_tube + caps * in_caps) / (tube + caps)
