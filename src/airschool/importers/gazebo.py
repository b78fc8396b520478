"""Gazebo's SDF, and the motor plug-ins that it shares with URDF."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from airschool.core.errors import InputError
from airschool.importers.documents import MOMENTS, Documents, number, numbers, pose, tensor
from airschool.importers.draft import Draft, Part, Rotor
from airschool.vehicles.body import GRAVITY

Frames = dict[str, np.ndarray]


def read(root: Element, path: Path, documents: Documents) -> Draft:
    draft, frames, plugins = (
        Draft(_model(root, path).get("name", path.stem)),
        Frames(),
        list[tuple[str, Element]](),
    )

    def take(model: Element, base: np.ndarray, scope: str, files: tuple[Path, ...]) -> None:
        """A model's own pose only places it in a world, so the outermost one's is left out."""
        named = {each.get("name", ""): each for each in model if each.tag in ("link", "frame", "joint")}

        def frame_of(element: Element) -> np.ndarray:
            placed = element.find("pose")
            implied = element.get("attached_to") or element.findtext("child") or ""
            parent = (
                (placed.get("relative_to") if placed is not None else "") or implied.strip() or "__model__"
            )
            if parent != "__model__" and parent not in named and scope + parent not in frames:
                raise InputError(f"In {path}, a pose is relative to {parent!r}, which is not there.")
            start = frame_of(named[parent]) if parent in named else frames.get(scope + parent, base)
            return start @ _pose(placed)

        for include in model.findall("include"):
            file = _included((include.findtext("uri") or "").strip(), files[-1], documents)
            inner = _model(documents.root(file, files), file)
            merged = include.get("merge", "").lower() in ("true", "1")
            name = "" if merged else f"{include.findtext('name') or inner.get('name')}::"
            take(inner, frame_of(include), scope + name, (*files, file.resolve()))
        for inner in model.findall("model"):
            take(inner, frame_of(inner), f"{scope}{inner.get('name')}::", files)
        for link in model.findall("link"):
            frame = frames[scope + link.get("name", "")] = frame_of(link)
            if link.find("inertial") is None or link.find("inertial[@auto='true']") is not None:
                raise InputError(
                    f"In {path}, the link {link.get('name')!r} states no mass and inertia. Add its "
                    "<inertial>."
                )
            moments = (
                number(link.findtext(f"inertial/inertia/{name}", default), name)
                for name, default in zip(MOMENTS, "111000", strict=True)
            )
            mass = number(link.findtext("inertial/mass", "1"), "mass")
            draft.parts.append(Part(mass, frame @ _pose(link.find("inertial/pose")), tensor(*moments)))
        plugins.extend((scope, plugin) for plugin in model.findall("plugin"))

    take(_model(root, path), np.eye(4), "", (path.resolve(),))
    add_motors(draft, plugins, frames)
    return draft


def add_motors(
    draft: Draft, plugins: Iterable[tuple[str, Element]], frames: Mapping[str, np.ndarray]
) -> None:
    """Thrust is the motor constant times speed squared, and each rotor's drag goes with its speed."""
    motors = [(scope, plugin) for scope, plugin in plugins if plugin.find("motorConstant") is not None]
    weight = GRAVITY * sum(part.mass for part in draft.parts)
    for scope, plugin in sorted(
        motors,
        key=lambda motor: number(
            motor[1].findtext("motorNumber") or motor[1].findtext("actuator_number", "0"), "motorNumber"
        ),
    ):

        def value(name: str, default: str | None = None, plugin: Element = plugin) -> float:
            return number(plugin.findtext(name, default), name)

        link, spin = (plugin.findtext(name, "").strip() for name in ("linkName", "turningDirection"))
        if scope + link not in frames or spin.lower() not in ("cw", "ccw") or value("motorConstant") <= 0:
            raise InputError(
                f"The motor on {link!r} needs a link of that name, a turningDirection of cw or ccw, and a "
                "motorConstant above zero."
            )
        top, constant = value("maxRotVelocity"), value("motorConstant")
        lag = (
            (value("timeConstantUp"), value("timeConstantDown"))
            if plugin.find("timeConstantUp") is not None
            else None
        )
        draft.rotors.append(
            Rotor(
                frames[scope + link],
                spin.lower() == "ccw",
                (0.0, 0.0, constant * top**2),
                value("momentConstant"),
                lag,
                top,
            )
        )
        drag = value("rotorDragCoefficient", "0") * (abs(weight) / len(motors) / constant) ** 0.5
        draft.drag[:2] = draft.drag[0] + drag, draft.drag[1] + drag
    if any(draft.drag):
        draft.notes.append("Assumed: the rotors' drag stays as it is in a hover.")


def _model(root: Element, path: Path) -> Element:
    models = root.findall("model")
    if len(models) != 1:
        raise InputError(
            f"{path} must hold one <model>, not {len(models)}. Give the vehicle's own model.sdf."
        )
    return models[0]


def _included(uri: str, including: Path, documents: Documents) -> Path:
    scheme, _, rest = uri.rpartition("://")
    if scheme not in ("", "file", "model"):
        raise InputError(
            f"{including} includes {uri}, and nothing is downloaded. Put that model in a folder beside "
            "this one, and name it as model://FOLDER."
        )
    beside = documents.folder.parent / rest
    place = (
        beside
        if scheme == "model" or (not scheme and not (including.parent / rest).exists() and beside.exists())
        else including.parent / rest
    )
    return place if place.suffix == ".sdf" else place / "model.sdf"


def _pose(element: Element | None) -> np.ndarray:
    if element is None or not (element.text or "").strip():
        return np.eye(4)
    position, angles = np.split(numbers(element.text, "pose", 6), 2)
    return pose(
        position, np.radians(angles) if element.get("degrees", "").lower() in ("true", "1") else angles
    )
