"""MuJoCo's MJCF. A rotor is a motor that pushes at a site and twists about its push."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from airschool.core.errors import InputError
from airschool.importers.documents import Documents, number, numbers, tensor
from airschool.importers.draft import Draft, Part, Rotor, at

Attributes = Mapping[str, str]


class Model:
    def __init__(self, root: Element, path: Path, documents: Documents) -> None:
        self._path, self._documents = path, documents
        self._include(root, (path.resolve(),))
        self._compiler = {key: value for each in root.findall("compiler") for key, value in each.items()}
        self._defaults: dict[str, dict[str, Attributes]] = {"main": {}}
        for default in root.findall("default"):
            self._inherit(default, self._defaults["main"])
        self._sites: dict[str, np.ndarray] = {}
        self.draft = Draft(root.get("model", path.stem))
        free = [
            body
            for body in root.findall("worldbody/body")
            if body.find("freejoint") is not None or body.find("joint[@type='free']") is not None
        ]
        if len(free) != 1:
            raise InputError(f"{path} must have one free body, the vehicle, and has {len(free)}.")
        self._take(free[0], np.eye(4), "main")
        self._add_rotors([self._resolved(motor, "main") for motor in root.findall("actuator/*")])

    def _include(self, parent: Element, files: tuple[Path, ...]) -> None:
        for child in [*parent]:
            if child.tag == "include":
                file = self._path.parent / child.get("file", "")
                inner = self._documents.root(file, files)
                self._include(inner, (*files, file.resolve()))
                place = [*parent].index(child)
                parent[place : place + 1] = [*inner]
            else:
                self._include(child, files)

    def _inherit(self, default: Element, outer: Mapping[str, Attributes]) -> None:
        own = {**outer} | {
            _kind(each): {**outer.get(_kind(each), {}), **each.attrib}
            for each in default
            if each.tag != "default"
        }
        self._defaults[default.get("class", "main")] = own
        for inner in default.findall("default"):
            self._inherit(inner, own)

    def _resolved(self, element: Element, inherited: str) -> Attributes:
        name = element.get("class", inherited)
        if name not in self._defaults:
            raise InputError(f"{self._path} uses the class {name!r}, which it does not define.")
        return {**self._defaults[name].get(_kind(element), {}), **element.attrib}

    def _take(self, body: Element, frame: np.ndarray, inherited: str) -> None:
        inherited, inertial = body.get("childclass", inherited), body.find("inertial")
        if inertial is not None and self._compiler.get("inertiafromgeom") != "true":
            full = inertial.get("fullinertia") or f"{inertial.get('diaginertia', '')} 0 0 0"
            mass = number(inertial.get("mass"), "mass")
            self.draft.parts.append(
                Part(mass, frame @ self._placed(inertial.attrib), tensor(*numbers(full, "inertia", 6)))
            )
        else:
            geoms = (self._resolved(geom, inherited) for geom in body.findall("geom"))
            self.draft.parts += [
                self._solid(geom, frame)
                for geom in geoms
                if number(geom.get("mass") or geom.get("density", "1"), "mass")
            ]
        for site in body.findall("site"):
            self._sites[site.get("name", "")] = frame @ self._placed(self._resolved(site, inherited))
        for inner in [*body.findall("body"), *body.findall("frame")]:
            self._take(inner, frame @ self._placed(inner.attrib), inherited)

    def _placed(self, values: Attributes) -> np.ndarray:
        degrees, turn = self._compiler.get("angle", "degree") == "degree", Rotation.identity()
        if "quat" in values:
            turn = Rotation.from_quat(numbers(values["quat"], "quat", 4), scalar_first=True)
        elif "euler" in values:
            # MuJoCo's lower case turns with the body, where SciPy's upper case does.
            turn = Rotation.from_euler(
                self._compiler.get("eulerseq", "xyz").swapcase(),
                numbers(values["euler"], "euler", 3),
                degrees,
            )
        elif "axisangle" in values:
            *axis, angle = numbers(values["axisangle"], "axisangle", 4)
            turn = Rotation.from_rotvec(angle * np.array(axis) / np.linalg.norm(axis), degrees)
        elif "zaxis" in values:
            turn = Rotation.align_vectors([numbers(values["zaxis"], "zaxis", 3)], [[0, 0, 1]])[0]
        elif "xyaxes" in values:
            turn = Rotation.align_vectors(
                numbers(values["xyaxes"], "xyaxes", 6).reshape(2, 3), np.eye(3)[:2], [np.inf, 1]
            )[0]
        return at(numbers(values.get("pos", "0 0 0"), "pos", 3), turn.as_matrix())

    def _solid(self, geom: Attributes, frame: np.ndarray) -> Part:
        kind = "mesh" if "mesh" in geom and "type" not in geom else geom.get("type", "sphere")
        if kind not in ("sphere", "ellipsoid", "box", "cylinder", "capsule"):
            raise InputError(
                f"In {self._path}, a {kind} has mass, and its shape is not read. Give its body an <inertial>."
            )
        size, placed = np.resize(numbers(geom.get("size"), "size"), 3), self._placed(geom)
        if "fromto" in geom:
            start, end = numbers(geom["fromto"], "fromto", 6).reshape(2, 3)
            placed = at((start + end) / 2, Rotation.align_vectors([end - start], [[0, 0, 1]])[0].as_matrix())
            half = np.linalg.norm(end - start) / 2
            size = np.array(
                [size[0], half, 0] if kind in ("cylinder", "capsule") else [size[0], size[0], half]
            )
        volume, squares = _moments(kind, np.full(3, size[0]) if kind == "sphere" else size)
        mass = (
            number(geom["mass"], "mass")
            if "mass" in geom
            else volume * number(geom.get("density", "1000"), "density")
        )
        return Part(mass, frame @ placed, mass * np.diag(squares.sum() - squares))

    def _add_rotors(self, motors: list[Attributes]) -> None:
        for motor in (motor for motor in motors if motor.get("site") in self._sites):
            gear = np.pad(numbers(motor.get("gear", "1"), "gear"), (0, 6))[:6]
            if not gear[:3].any():
                raise InputError(
                    f"{self._path} has no rotors: it is driven by one thrust and by moments. Start from "
                    "`airschool vehicle new`, with its mass."
                )
            force = np.linalg.norm(gear[:3])
            along = at(0, Rotation.align_vectors([gear[:3]], [[0, 0, 1]])[0].as_matrix())
            twist, full = (
                gear[3:] @ gear[:3] / force**2,
                force * numbers(motor.get("ctrlrange"), "ctrlrange", 2)[1],
            )
            full *= numbers(motor.get("gainprm", "1"), "gainprm")[0]
            lag = (
                float(numbers(motor.get("dynprm", "1"), "dynprm")[0])
                if motor.get("dyntype", "").startswith("filter")
                else None
            )
            self.draft.rotors.append(
                Rotor(
                    self._sites[motor["site"]] @ along,
                    twist < 0,
                    (0.0, 0.0, full),
                    abs(twist),
                    (lag, lag) if lag else None,
                )
            )
        self.draft.notes.append(
            "Assumed: thrust goes with the square of the command. In MuJoCo it is commanded directly."
        )


def _kind(element: Element) -> str:
    return "motor" if element.tag == "general" else element.tag


def _moments(kind: str, size: np.ndarray) -> tuple[float, np.ndarray]:
    """A solid's volume, and the mean square of each coordinate within it. Sizes are half lengths."""
    if kind == "box":
        return 8 * size.prod(), size**2 / 3
    if kind in ("sphere", "ellipsoid"):
        return 4 / 3 * np.pi * size.prod(), size**2 / 5
    radius, half = size[:2]
    tube, caps = 2 * np.pi * radius**2 * half, 4 / 3 * np.pi * radius**3 * (kind == "capsule")
    in_caps = np.array([0, 0, half**2 + 0.75 * half * radius]) + radius**2 / 5
    return tube + caps, (tube * np.array([radius**2 / 4, radius**2 / 4, half**2 / 3]) + caps * in_caps) / (
        tube + caps
    )
