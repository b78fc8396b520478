"""Single elements of SDF: poses, inertias, and the check that nothing in them goes unread."""

import difflib
from xml.etree.ElementTree import Element

import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.importers.documents import listed, number, numbers
from airschool.importers.draft import MassPart
from airschool.importers.geometry import MOMENTS, Transform, pose, tensor, transform, turned

DENSITY = 1000.0  # kg/m³, SDF's default

# What SDF defines within each element. What the importer does not read of it has no bearing on flight.
_CHILDREN = {
    "model": "static self_collide allow_auto_disable enable_wind frame pose link joint plugin gripper "
    "include model",
    "link": "gravity enable_wind self_collide kinematic must_be_base_link velocity_decay pose inertial "
    "collision visual sensor projector audio_sink audio_source battery light particle_emitter frame",
    "joint": "parent child pose axis axis2 physics sensor frame gearbox_ratio gearbox_reference_body "
    "thread_pitch screw_thread_pitch",
    "frame": "pose",
    "include": "uri name pose static placement_frame plugin experimental:params",
    "inertial": "mass pose inertia density auto_inertia_params fluid_added_mass frame",
    "inertia": " ".join(MOMENTS),
}
_ATTRIBUTES = {
    "pose": "relative_to frame degrees rotation_format",
    "frame": "name attached_to",
    "include": "merge",
    "inertial": "auto",
} | dict.fromkeys(("mass", "inertia", *MOMENTS), "")
_WEIGHTY = (
    "pose",
    "origin",
    "inertial",
    "inertia",
    "mass",
    "link",
    "include",
    "model",
    "model_state",
    "plugin",
)


def stray_children(element: Element) -> list[str]:
    """The tags that SDF does not define here. One that seems meant to give a mass or a place is refused."""
    known = _CHILDREN[element.tag].split()
    strays: list[str] = []
    for tag in dict.fromkeys(child.tag for child in element):
        if tag in known or ":" in tag:  # A prefix marks another program's own data.
            continue
        is_strict = element.tag in ("include", "inertial", "inertia") or len(strays) > 20
        if is_strict or difflib.get_close_matches(tag[:60].lower(), _WEIGHTY, cutoff=0.8):
            raise not_understood(f"<{tag[:60]}> in a <{element.tag}>")
        strays.append(tag)
    return strays


def check_attributes(element: Element) -> None:
    for name in element.attrib:
        if name not in _ATTRIBUTES[element.tag].split() and ":" not in name:
            raise not_understood(f"the attribute {name[:60]!r} of a <{element.tag}>")


def not_understood(what: str) -> InputError:
    return InputError(
        f"The model has {what}, which may change how it flies and is not understood. Correct or remove it."
    )


def is_true(text: str | None, what: str) -> bool:
    word = (text or "").strip().lower()
    if word not in ("", "true", "1", "false", "0"):
        raise InputError(f"The model's {what} should be true or false, not {word[:60]!r}.")
    return word in ("true", "1")


def text_of(element: Element, path: str, default: str = "") -> str:
    """An empty element has the default value, as a missing one has."""
    return element.findtext(path, "").strip() or default


def raw_pose(element: Element | None) -> Transform:
    """A <pose>, in whichever frame it is relative to."""
    if element is None:
        return np.eye(4)
    check_attributes(element)
    if len(element):
        raise not_understood(f"<{element[0].tag[:60]}> in a <pose>")
    form, degrees = element.get("rotation_format", "euler_rpy"), is_true(element.get("degrees"), "degrees")
    if form not in ("euler_rpy", "quat_xyzw") or (degrees and form == "quat_xyzw"):
        raise not_understood(f"a pose with the rotation_format {form[:60]!r}{' in degrees' * degrees}")
    if not (element.text or "").strip():
        return np.eye(4)
    if form == "quat_xyzw":
        values = numbers(element.text, "pose", 7)
        return transform(values[:3], turned(values[3:6], values[6]))
    position, angles = np.split(numbers(element.text, "pose", 6), 2)
    return pose(position, np.radians(angles) if degrees else angles)


def mass_parts(link: Element, frame: Transform) -> list[MassPart]:
    """`frame` is the link's."""
    inertial = link.find("inertial")
    if inertial is None:
        inertial = Element("inertial")
    for element in inertial.iter():
        if element.tag in ("inertial", "inertia"):
            stray_children(element)
        if element.tag in _ATTRIBUTES:
            check_attributes(element)
    for path in ("inertial/fluid_added_mass", "velocity_decay"):
        if any(number(text_of(each, ".", "0"), each.tag) for each in link.findall(f"{path}/*")):
            raise not_understood(f"<{path.split('/')[-1]}> in the link {listed([link.get('name', '')])}")
    if is_true(inertial.get("auto"), "auto"):
        return _of_collisions(link, inertial, frame)
    mass = number(text_of(inertial, "mass", "1"), "mass")
    moments = [
        number(text_of(inertial, f"inertia/{name}", default), name)
        for name, default in zip(MOMENTS, "111000", strict=True)
    ]
    return [MassPart(mass, frame @ raw_pose(inertial.find("pose")), tensor(*moments))]


def _of_collisions(link: Element, inertial: Element, frame: Transform) -> list[MassPart]:
    """For `<inertial auto="true">`: each collision is a solid. A stated mass is shared out among them."""
    parts = []
    for collision in link.findall("collision"):
        place = collision.find("pose")
        if place is not None and (place.get("relative_to") or place.get("frame")) not in (
            None,
            "",
            link.get("name"),
        ):
            # libsdformat itself puts such a collision's mass elsewhere than the collision.
            raise not_understood("an automatic inertial with a collision placed relative to another frame")
        density = text_of(collision, "density", text_of(inertial, "density", str(DENSITY)))
        volume, mean_squares = _solid(collision.find("geometry/*"), link.get("name", ""))
        mass = volume * number(density, "density")
        parts.append(
            MassPart(mass, frame @ raw_pose(place), mass * np.diag(mean_squares.sum() - mean_squares))
        )
    if not parts or min(part.mass for part in parts) <= 0:
        raise InputError(
            f"The link {listed([link.get('name', '')])} has an automatic inertial, so it needs collisions "
            "whose sizes and densities are above zero."
        )
    total = sum(part.mass for part in parts)
    scale = number(text_of(inertial, "mass", str(total)), "mass") / total
    return [MassPart(part.mass * scale, part.frame, part.inertia * scale) for part in parts]


def _solid(shape: Element | None, link: str) -> tuple[float, Float[np.ndarray, "3"]]:
    """A shape's volume, and the mean square of each coordinate within it. The defaults are SDF's."""
    if shape is None or shape.tag not in ("box", "sphere", "ellipsoid", "cylinder", "capsule"):
        raise InputError(
            f"The link {listed([link])} takes its automatic inertia from a shape that is not computed: "
            f"{'none' if shape is None else shape.tag[:60]}. State its mass and inertia in its <inertial>."
        )
    if shape.tag == "box":
        size = numbers(text_of(shape, "size", "1 1 1"), "size", 3)
        return float(size.prod()), size**2 / 12
    radius = number(text_of(shape, "radius", "0.5" if shape.tag == "capsule" else "1"), "radius")
    if shape.tag in ("sphere", "ellipsoid"):
        radii = numbers(text_of(shape, "radii", f"{radius} " * 3), "radii", 3)
        return float(4 / 3 * np.pi * radii.prod()), radii**2 / 5
    half = number(text_of(shape, "length", "1"), "length") / 2
    tube = 2 * np.pi * radius**2 * half
    caps = 4 / 3 * np.pi * radius**3 if shape.tag == "capsule" else 0.0
    in_tube = np.array([radius**2 / 4, radius**2 / 4, half**2 / 3])
    in_caps = np.array([0, 0, half**2 + 0.75 * half * radius]) + radius**2 / 5
    return tube + caps, (tube * in_tube + caps * in_caps) / (tube + caps or 1.0)
