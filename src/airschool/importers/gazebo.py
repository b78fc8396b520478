"""Gazebo's SDF, and the motor plug-ins that it shares with URDF."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from airschool.core.errors import InputError
from airschool.importers.documents import MOMENTS, Documents, number, numbers, pose, tensor
from airschool.importers.draft import Draft, DraftRotor, MassPart, Transform
from airschool.vehicles.body import GRAVITY

# With the scope of its model: the names of the models around it, each followed by "::".
type Plugin = tuple[str, Element]


def read(root: Element, path: Path, documents: Documents) -> Draft:
    model = _model(root, path)
    reader = _SdfReader(Draft(model.get("name", path.stem)), path, documents)
    # A model's own pose only places it in a world, so the outermost one's is left out.
    reader.add_model(model, np.eye(4), "", (path.resolve(),))
    add_motors(reader.draft, reader.plugins, reader.frames)
    return reader.draft


class _SdfReader:
    """Gathers the links and plug-ins of a model and of all those within it."""

    def __init__(self, draft: Draft, path: Path, documents: Documents) -> None:
        self.draft = draft
        self.frames: dict[str, Transform] = {}  # of the links, by scoped name
        self.plugins: list[Plugin] = []
        self._path = path
        self._documents = documents

    def add_model(self, model: Element, base: Transform, scope: str, files: tuple[Path, ...]) -> None:
        """`files` are those that led to this model, ending with its own."""
        named = {each.get("name", ""): each for each in model if each.tag in ("link", "frame", "joint")}

        def frame_of(element: Element) -> Transform:
            parent = _parent_name(element)
            if parent in named:
                start = frame_of(named[parent])
            elif scope + parent in self.frames:
                start = self.frames[scope + parent]
            elif parent == "__model__":
                start = base
            else:
                raise InputError(f"In {self._path}, a pose is relative to {parent!r}, which is not there.")
            return start @ _pose(element.find("pose"))

        for include in model.findall("include"):
            file = _included(include.findtext("uri", "").strip(), files[-1], self._documents)
            inner = _model(self._documents.root(file, files), file)
            inner_scope = scope
            if not _is_true(include, "merge"):
                inner_scope += f"{include.findtext('name') or inner.get('name')}::"
            self.add_model(inner, frame_of(include), inner_scope, (*files, file.resolve()))
        for inner in model.findall("model"):
            self.add_model(inner, frame_of(inner), f"{scope}{inner.get('name')}::", files)
        for link in model.findall("link"):
            frame = frame_of(link)
            self.frames[scope + link.get("name", "")] = frame
            self.draft.parts.append(self._part(link, frame))
        self.plugins += [(scope, plugin) for plugin in model.findall("plugin")]

    def _part(self, link: Element, frame: Transform) -> MassPart:
        if link.find("inertial") is None or link.find("inertial[@auto='true']") is not None:
            raise InputError(
                f"In {self._path}, the link {link.get('name')!r} states no mass and inertia. Add its "
                "<inertial>."
            )
        mass = number(link.findtext("inertial/mass", "1"), "mass")
        defaults = "1", "1", "1", "0", "0", "0"
        moments = [
            number(link.findtext(f"inertial/inertia/{name}", default), name)
            for name, default in zip(MOMENTS, defaults, strict=True)
        ]
        return MassPart(mass, frame @ _pose(link.find("inertial/pose")), tensor(*moments))


def add_motors(draft: Draft, plugins: Iterable[Plugin], frames: Mapping[str, Transform]) -> None:
    """Thrust is the motor constant times speed squared, and each rotor's drag goes with its speed."""
    motors = [(scope, plugin) for scope, plugin in plugins if plugin.find("motorConstant") is not None]
    weight = GRAVITY * sum(part.mass for part in draft.parts)
    for scope, plugin in sorted(motors, key=_motor_number):
        link = plugin.findtext("linkName", "").strip()
        spin = plugin.findtext("turningDirection", "").strip().lower()
        if scope + link not in frames or spin not in ("cw", "ccw") or _value(plugin, "motorConstant") <= 0:
            raise InputError(
                f"The motor on {link!r} needs a link of that name, a turningDirection of cw or ccw, and a "
                "motorConstant above zero."
            )
        top_speed, constant = _value(plugin, "maxRotVelocity"), _value(plugin, "motorConstant")
        lag = None
        if plugin.find("timeConstantUp") is not None:
            lag = _value(plugin, "timeConstantUp"), _value(plugin, "timeConstantDown")
        rotor = DraftRotor(
            frame=frames[scope + link],
            anticlockwise=spin == "ccw",
            thrust=(0.0, 0.0, constant * top_speed**2),
            torque_per_thrust=_value(plugin, "momentConstant"),
            lag=lag,
            top_speed=top_speed,
        )
        draft.rotors.append(rotor)
        hover_speed = (abs(weight) / len(motors) / constant) ** 0.5
        drag = _value(plugin, "rotorDragCoefficient", "0") * hover_speed
        draft.drag[0] += drag
        draft.drag[1] += drag
    if any(draft.drag):
        draft.notes.append("Assumed: the rotors' drag stays as it is in a hover.")


def _motor_number(motor: Plugin) -> float:
    _, plugin = motor
    return number(plugin.findtext("motorNumber") or plugin.findtext("actuator_number", "0"), "motorNumber")


def _value(plugin: Element, name: str, default: str | None = None) -> float:
    return number(plugin.findtext(name, default), name)


def _is_true(element: Element, attribute: str) -> bool:
    return element.get(attribute, "").lower() in ("true", "1")


def _parent_name(element: Element) -> str:
    """The frame that an element's pose is relative to."""
    own_pose = element.find("pose")
    if own_pose is not None and own_pose.get("relative_to"):
        return own_pose.attrib["relative_to"]
    implied = element.get("attached_to") or element.findtext("child") or ""
    return implied.strip() or "__model__"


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
    place, beside = including.parent / rest, documents.folder.parent / rest
    if scheme == "model" or (not scheme and not place.exists() and beside.exists()):
        place = beside
    return place if place.suffix == ".sdf" else place / "model.sdf"


def _pose(element: Element | None) -> Transform:
    if element is None or not (element.text or "").strip():
        return np.eye(4)
    position, angles = np.split(numbers(element.text, "pose", 6), 2)
    if _is_true(element, "degrees"):
        angles = np.radians(angles)
    return pose(position, angles)
