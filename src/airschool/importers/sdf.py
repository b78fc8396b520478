"""Gazebo's SDF: models within models, whose frames are resolved as libsdformat resolves them."""

import collections
import dataclasses
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from airschool.core.errors import InputError
from airschool.importers import sdf_elements
from airschool.importers.documents import Documents, listed
from airschool.importers.draft import Draft, MassPart
from airschool.importers.gazebo import Plugin, add_motors
from airschool.importers.geometry import Transform
from airschool.importers.sdf_elements import is_true, not_understood, raw_pose, text_of
from airschool.importers.sdf_files import included_file, version

MAX_DEPTH = 32  # of models within models
OWN = "__model__"  # SDF's name for a model's own frame

# Notes, each about the names that it is filed with.
_NO_MASS = "Assumed: SDF's default of 1 kg and 1 kg m² where a link states no mass or inertia, as in {}."
_HELD = "Assumed: all of it flies freely under gravity. The file makes {} static, kinematic or weightless."
_TETHERED = "Assumed: the vehicle is free. The file joins it to the world by {}."
_STRAY = "Left out, as Gazebo leaves them out: the elements {}, which SDF does not define there."
_REPEATED = "Left out, as Gazebo leaves it out: a second pose, inertial or mass in {}."
_NOT_RELATIVE = "Left out, as Gazebo leaves it out: the frame that is named on a pose in {}."


class _Source(NamedTuple):
    files: tuple[Path, ...]  # those that led to a model, ending with its own
    version: tuple[int, ...]
    depth: int


@dataclasses.dataclass
class SdfModel:
    """A model with all that is within it, in its own frame. Names are scoped, as in `arm::rotor`."""

    frames: dict[str, Transform] = dataclasses.field(default_factory=dict)
    links: list[str] = dataclasses.field(default_factory=list)
    joints: list[str] = dataclasses.field(default_factory=list)
    parts: list[MassPart] = dataclasses.field(default_factory=list)
    plugins: list[Plugin] = dataclasses.field(default_factory=list)


def read(root: Element, path: Path, documents: Documents) -> Draft:
    element, reader = _only_model(root, path), _SdfReader(documents)
    # A model's own pose only places it in a world, so the outermost one's is left out.
    model = reader.model(element, _Source((path.resolve(),), version(root.get("version")), 0))
    draft = Draft(element.get("name", path.stem), model.parts)
    draft.notes += [note.format(listed(names)) for note, names in reader.named.items() if names]
    draft.landmarks = {name: model.frames[name] for name in model.links}
    add_motors(draft, model.plugins, draft.landmarks, {name: model.frames[name] for name in model.joints})
    return draft


class _PoseGraph:
    """The frames of one model, each placed relative to another."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._placed: dict[str, tuple[str, Transform]] = {}
        self._resolved = {OWN: np.eye(4)}

    def __contains__(self, name: str) -> bool:
        return name in self._placed or name == OWN

    def add(self, name: str, relative_to: str, pose: Transform) -> None:
        if not name or name in self:
            raise InputError(
                f"In {self._path}, each part needs a name of its own, and {listed([name])} is not."
            )
        self._placed[name] = relative_to, pose

    def frame(self, name: str) -> Transform:
        chain: dict[str, Transform] = {}
        while name not in self._resolved:
            if name in chain:
                raise InputError(f"In {self._path}, the poses go round in a cycle, through {listed([name])}.")
            if name not in self._placed:
                raise InputError(f"{self._path} refers to the frame {listed([name])}, which is not there.")
            parent, chain[name] = self._placed[name]
            name = parent
        frame = self._resolved[name]
        for link, pose in reversed(chain.items()):
            frame = self._resolved[link] = frame @ pose
        return frame

    def frames(self) -> dict[str, Transform]:
        return {name: self.frame(name) for name in (OWN, *self._placed)}


class _SdfReader:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self.named: dict[str, list[str]] = collections.defaultdict(list)  # by note

    def model(self, element: Element, source: _Source) -> SdfModel:
        if source.depth > MAX_DEPTH:
            raise InputError(
                f"{source.files[0]} has models within models past the limit of {MAX_DEPTH} deep."
            )
        self._check(element)
        graph, model, within = _PoseGraph(source.files[-1]), SdfModel(), []
        for child in element:
            if child.tag in ("model", "include"):
                within.append(self._nested(child, graph, source))
        self._add_frames(element, graph, model, source)
        model.frames = graph.frames()
        for link in element.findall("link"):
            model.parts += self._mass(link, graph.frame(link.get("name", "")))
        for name, scope, inner in within:
            model.parts += [part._replace(frame=model.frames[name] @ part.frame) for part in inner.parts]
            model.links += [scope + link for link in inner.links]
            model.joints += [scope + joint for joint in inner.joints]
            model.plugins += [(scope + own, plugin) for own, plugin in inner.plugins]
        model.plugins += [("", plugin) for plugin in element.findall("plugin")]
        # Which link is canonical moves nothing, but it must be there.
        graph.frame(element.get("canonical_link") or OWN)
        return model

    def _add_frames(self, element: Element, graph: _PoseGraph, model: SdfModel, source: _Source) -> None:
        for link in element.findall("link"):
            graph.add(link.get("name", ""), *self._pose(link, OWN, source))
            model.links.append(link.get("name", ""))
        for joint in element.findall("joint"):
            name, child = joint.get("name", ""), text_of(joint, "child")
            if "world" in (child, text_of(joint, "parent")):
                self.named[_TETHERED].append(name)
            # Before 1.7, a joint could share its name with a link, which the name then stands for.
            if source.version >= (1, 7) or not (name in graph or child == "world"):
                graph.add(name, *self._pose(joint, child, source))
                model.joints.append(name)
        for frame in element.findall("frame"):
            sdf_elements.check_attributes(frame)
            graph.add(frame.get("name", ""), *self._pose(frame, frame.get("attached_to") or OWN, source))
        for part in element:
            if part.tag in ("link", "joint", "frame"):
                self._check(part)

    def _nested(self, child: Element, graph: _PoseGraph, source: _Source) -> tuple[str, str, SdfModel]:
        """Add a <model> or an <include>. Gives its frame's name, the prefix of its names, and the model."""
        element, inner_source = child, source._replace(depth=source.depth + 1)
        name, placement = child.get("name", ""), ""
        if child.tag == "include":
            self._check_include(child)
            file = included_file(text_of(child, "uri"), source.files[-1], self._documents)
            root = self._documents.root(file, source.files)
            element = _only_model(root, file)
            files = (*source.files, file.resolve())
            inner_source = _Source(files, version(root.get("version")), source.depth + 1)
            name, placement = (
                text_of(child, "name", element.get("name", "")),
                text_of(child, "placement_frame"),
            )
        inner = self.model(element, inner_source)
        scope = f"{name}::"
        if child.tag == "include":
            inner.plugins += [("", plugin) for plugin in child.findall("plugin")]
            if is_true(child.get("merge"), "merge"):
                name, scope = f"_merged__{name}__model__", ""
                while name in graph:  # Merged models may share a name, as nothing is scoped by it.
                    name += "_"
        # An include's pose replaces the model's own. It places the placement frame, if there is one.
        if child.find("pose") is None:
            relative_to, pose = self._pose(element, OWN, inner_source)
        else:
            relative_to, pose = self._pose(child, OWN, source)
        placement = placement or element.get("placement_frame") or OWN
        if placement not in inner.frames:
            raise InputError(
                f"In {source.files[-1]}, the placement frame {listed([placement])} is not there."
            )
        graph.add(name, relative_to, pose @ np.linalg.inv(inner.frames[placement]))
        for own, frame in inner.frames.items():
            is_repeated = own.startswith("_merged__") and scope + own in graph
            if scope + own != OWN and not is_repeated:
                graph.add(scope + own, name, frame)
        return name, scope, inner

    def _pose(self, element: Element, default: str, source: _Source) -> tuple[str, Transform]:
        """The frame that an element's pose is relative to, and the pose."""
        pose = element.find("pose")
        attributes = {} if pose is None else pose.attrib
        relative_to = attributes.get("relative_to")
        if source.version < (1, 7):  # which renamed it
            relative_to = attributes.get("frame") or relative_to
        elif attributes.get("frame"):
            self.named[_NOT_RELATIVE].append(element.get("name", element.tag))
        return relative_to or default, raw_pose(pose)

    def _mass(self, link: Element, frame: Transform) -> list[MassPart]:
        name = link.get("name", "")
        stated = all(
            text_of(link, f"inertial/{each}")
            for each in ("mass", "inertia/ixx", "inertia/iyy", "inertia/izz")
        )
        if not stated and not any(is_true(each.get("auto"), "auto") for each in link.findall("inertial")):
            self.named[_NO_MASS].append(name)
        for pose in link.findall("inertial/pose"):  # It is always relative to its link.
            if (pose.get("relative_to") or pose.get("frame") or name) != name:
                self.named[_NOT_RELATIVE].append(name)
        return sdf_elements.mass_parts(link, frame)

    def _check(self, element: Element) -> None:
        name = element.get("name") or text_of(element, "uri")
        self.named[_STRAY] += sdf_elements.stray_children(element)
        if any(len(element.findall(path)) > 1 for path in ("pose", "inertial", "inertial/mass")):
            self.named[_REPEATED].append(name)
        is_held = any(is_true(element.findtext(flag), flag) for flag in ("static", "kinematic"))
        if is_held or not is_true(text_of(element, "gravity", "true"), "gravity"):
            self.named[_HELD].append(name)

    def _check_include(self, include: Element) -> None:
        self._check(include)
        sdf_elements.check_attributes(include)
        if include.find("placement_frame") is not None and include.find("pose") is None:
            raise InputError("An <include> with a <placement_frame> needs a <pose>, to say where that goes.")
        for child in include:
            changed = {each.tag for each in child} if child.tag == "experimental:params" else set()
            if changed - {"visual", "sensor", "light"}:
                raise not_understood("<experimental:params> in an <include>")


def _only_model(root: Element, path: Path) -> Element:
    models = root.findall("model")
    if len(models) != 1:
        raise InputError(
            f"{path} must hold one <model>, not {len(models)}. Give the vehicle's own model.sdf."
        )
    return models[0]
