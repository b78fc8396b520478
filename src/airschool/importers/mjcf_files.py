"""An MJCF model's files, gathered so that MuJoCo opens none itself and loads no plug-in."""

from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

import mujoco

from airschool.core.errors import InputError
from airschool.importers.documents import Documents, listed, number
from airschool.importers.sdf_elements import not_understood

MAX_MESH_BYTES = 50_000_000

# None of these bears on flight, and several name files or ask for memory.
_UNNEEDED = {"texture", "material", "skin", "camera", "light", "visual", "statistic", "size", "sensor"}
_UNNEEDED |= {"keyframe", "custom", "contact", "extension", "lengthrange"}
# Attributes that refer to those, that move a body's own frame, or that only older versions of MuJoCo knew.
_UNNEEDED_ATTRIBUTES = {"material", "align", "alignfree", "fusestatic", "fuse", "convexhull", "apirate"}
_UNNEEDED_ATTRIBUTES |= {"collision", "mpr_iterations", "mpr_tolerance", "sensornoise"}
_STAND_INS = ("0 0 0  .1 0 0  0 .1 0  0 0 .1", ".1 .1 .1  .4 .1 .1  .1 .3 .1  .1 .1 .5")  # two tetrahedra


class MeshFile(NamedTuple):
    element: Element
    attributes: dict[str, str]  # as the model gives them
    path: Path


class MjcfFiles:
    """The model with its includes in place. Each mesh has a stand-in unless it is asked for."""

    def __init__(self, path: Path) -> None:
        self._path, self._documents = path, Documents(path)
        self._models: dict[str, Element] = {}  # those that may be attached, by the names MuJoCo is given
        self._folders: dict[Element, Path] = {}  # of the file that each element came from
        self.meshes: list[MeshFile] = []
        self.notes: list[str] = []
        self._root = self._gathered(path, ())

    def compiled(self, real: Collection[int] = (), altered: Collection[int] = ()) -> mujoco.MjModel:
        """The meshes numbered in `real` are read, and those in `altered` have a different stand-in."""
        assets = {}
        for index, (element, attributes, path) in enumerate(self.meshes):
            if index in real:
                if path.suffix.lower() not in (".stl", ".obj", ".msh"):  # Others may name further files.
                    raise InputError(f"The mesh {path} carries mass, so it must be STL, OBJ or MSH.")
                name = f"mesh{index}{path.suffix.lower()}"
                assets[name] = self._documents.content(path, MAX_MESH_BYTES)
                element.attrib = attributes | {"file": name}
            else:
                element.attrib = {"name": attributes["name"], "vertex": _STAND_INS[index in altered]}
                element.attrib |= {"scale": "1 1 1", "inertia": "convex"}
        models = {name: tostring(root, "unicode").encode() for name, root in self._models.items()}
        try:
            with mujoco.MjVfs() as files:
                for name, content in (assets | models).items():
                    files[name] = content
                spec = mujoco.MjSpec.from_string(tostring(self._root, "unicode"), vfs=files)
                return spec.compile(vfs=files)
        except (ValueError, mujoco.FatalError) as error:
            # Its line numbers are those of the gathered text.
            reason = "; ".join(line.split(", line ")[0] for line in str(error).splitlines() if line.strip())
            raise InputError(
                f"MuJoCo refuses {self._path}: {reason[:400].removeprefix('Error: ')}."
            ) from None

    def is_present(self, mesh: MeshFile) -> bool:
        return self._documents.holds(mesh.path) and mesh.path.is_file()

    def _gathered(self, path: Path, including: tuple[Path, ...]) -> Element:
        root, files = self._documents.root(path, including), (*including, path.resolve())
        if root.tag != "mujoco":  # MuJoCo would take a URDF too, and open the files that it names.
            raise InputError(f"{path} is attached as a model, so it must be MJCF. It is <{root.tag[:60]}>.")
        self._include(root, path.parent, files)
        self._strip(root, in_body=False)
        self._documents.count(_copies(root) - sum(1 for _ in root.iter()))
        compiler: dict[str, str] = {}
        for element in root.findall("compiler"):
            compiler |= element.attrib
            for name in ("meshdir", "assetdir", "texturedir", "strippath"):
                element.attrib.pop(name, None)
        root.append(Element("compiler", usethread="false"))
        assets = root.findall("asset/*[@file]")
        for element in set(root.iterfind(".//*[@file]")) - set(assets):
            raise not_understood(f"a file named by <{element.tag[:60]}>")
        for element in assets:
            self._take_file(element, path.parent, compiler, files)
        return root

    def _include(self, parent: Element, folder: Path, files: tuple[Path, ...]) -> None:
        children = []
        for child in parent:
            if child.tag.lower() == "include":
                file = _first_present(child.get("file", ""), [folder, files[-1].parent])
                inner = self._documents.root(file, files)
                self._include(inner, folder, (*files, file.resolve()))
                children += list(inner)
            else:
                self._folders[child] = files[-1].parent
                self._include(child, folder, files)
                children.append(child)
        parent[:] = children

    def _strip(self, parent: Element, in_body: bool) -> None:
        parent.text = parent.tail = None
        parent.attrib = {name: text for name, text in parent.items() if name not in _UNNEEDED_ATTRIBUTES}
        for name, text in parent.items():
            if "nan" in text.lower().replace("-", " ").split() and name not in ("name", "model"):
                # MuJoCo would take it as not given, and use a default.
                raise InputError(
                    f"In {self._path}, the {name[:60]} of a <{parent.tag[:60]}> is not a number."
                )
        if parent.tag == "hfield":  # Only its size can give it mass.
            name = parent.get("name") or PureWindowsPath(parent.get("file", "")).stem
            parent.attrib = {"name": name, "size": parent.get("size", ""), "nrow": "2", "ncol": "2"}
        kept = []
        for child in parent:
            if child.tag in ("plugin", "flexcomp", "composite", "flex") and parent.tag != "default":
                title = child.get("plugin") or child.get("instance") or child.get("name") or child.tag
                # What is soft may be scenery, and a plug-in that drives a joint may be a gimbal's.
                is_apart = "joint" in child.attrib if child.tag == "plugin" else not in_body
                if not is_apart:
                    raise not_understood(f"the <{child.tag}> {listed([title])}")
                self.notes.append(f"Left out: the <{child.tag}> {listed([title])}.")
            elif child.tag not in _UNNEEDED:
                self._strip(child, in_body or child.tag == "body")
                kept.append(child)
        parent[:] = kept

    def _take_file(
        self, element: Element, folder: Path, compiler: dict[str, str], files: tuple[Path, ...]
    ) -> None:
        name, folders = element.attrib["file"].replace("\\", "/"), [folder, self._folders[element]]
        element.attrib.pop("content_type", None)  # It would choose another reader than the name does.
        if element.tag == "model":
            root = self._gathered(_first_present(name, folders), files)
            element.set("file", f"model{len(self._models)}.xml")
            self._models[element.attrib["file"]] = root
        elif element.tag == "mesh":
            if compiler.get("strippath") == "true":
                name = Path(name).name
            within = compiler.get("meshdir", compiler.get("assetdir", ""))
            path = _first_present(name, [*(each / within for each in folders), folders[1]])
            self.meshes.append(MeshFile(element, {"name": path.stem} | element.attrib, path))
        else:
            raise not_understood(f"a file named by <{element.tag[:60]}>")


def _first_present(name: str, folders: list[Path]) -> Path:
    return next((folder / name for folder in folders if (folder / name).exists()), folders[0] / name)


def _copies(element: Element) -> int:
    """How many elements this is once each <replicate> has been carried out."""
    count = int(number(element.get("count", "1"), "replicate count")) if element.tag == "replicate" else 1
    return 1 + max(count, 1) * sum(_copies(child) for child in element)
