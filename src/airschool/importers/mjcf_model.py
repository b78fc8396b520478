"""The vehicle in a model that MuJoCo has compiled. A rotor is an actuator that pushes at a site."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.importers.documents import listed
from airschool.importers.draft import Draft, MassPart
from airschool.importers.geometry import Transform, transform
from airschool.importers.mjcf_actuators import add_rotors, driven_site
from airschool.importers.mjcf_files import MjcfFiles

USUAL_GRAVITY = 9.81  # m/s², MuJoCo's default, which stands for the Earth's
LEAST_VOLUME = 1e-14  # m³
_FLAGS = mujoco.mjtDisableBit


def answer(path: Path) -> dict[str, Any]:
    """The draft, in JSON's types."""
    files = MjcfFiles(path)
    model = _with_needed_meshes(files, path)
    draft = Draft(path.stem, notes=files.notes[:10])
    if (name := model.names.split(b"\0")[0].decode()) != "MuJoCo Model":
        draft.name = name
    root = _vehicle(model, path)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    # The body's own pose only places it in a world.
    to_vehicle = np.linalg.inv(_frame(data.xpos[root], data.xmat[root]))
    for body in np.flatnonzero(model.body_rootid == root):
        frame = to_vehicle @ _frame(data.xipos[body], data.ximat[body])
        draft.parts.append(MassPart(model.body_mass[body], frame, np.diag(model.body_inertia[body])))
        draft.landmarks[model.body(body).name] = frame
    sites = {}
    for site in np.flatnonzero(model.body_rootid[model.site_bodyid] == root).tolist():
        sites[site] = to_vehicle @ _frame(data.site_xpos[site], data.site_xmat[site])
        draft.landmarks[model.site(site).name] = sites[site]
    add_rotors(draft, model, sites)
    _add_gravity(draft, model)
    _name_the_rest(draft, model, root)
    if _is_free(model, root):
        _add_drag(draft, model, root, draft.body(str(path))[1])
    return json.loads(json.dumps(dataclasses.asdict(draft), default=lambda array: array.tolist()))


def _frame(position: Float[np.ndarray, "3"], rotation: Float[np.ndarray, "9"]) -> Transform:
    return transform(position, rotation.reshape(3, 3))


def _with_needed_meshes(files: MjcfFiles, path: Path) -> mujoco.MjModel:
    """A mesh is needed if the vehicle changes when its stand-in does. So MuJoCo's own rules decide."""
    model = files.compiled()
    bodies = model.body_rootid == _vehicle(model, path)

    def figures(model: mujoco.MjModel) -> Float[np.ndarray, " count"]:
        sites = [site for index in range(model.nactuator) if (site := driven_site(model, index)) is not None]
        arrays = [model.body_mass, model.body_ipos, model.body_inertia]
        arrays = [*(array[bodies] for array in arrays), model.geom_fluid[bodies[model.geom_bodyid]]]
        return np.concatenate([array.ravel() for array in (*arrays, model.site_pos[sites])])

    def needed(meshes: range) -> list[int]:
        if not meshes or np.array_equal(figures(files.compiled(altered=meshes)), figures(model)):
            return []
        half = len(meshes) // 2
        return needed(meshes[:half]) + needed(meshes[half:]) if half else list(meshes)

    real = needed(range(len(files.meshes)))
    meshes = [files.meshes[index] for index in real]
    if missing := [mesh.attributes["file"] for mesh in meshes if not files.is_present(mesh)]:
        raise InputError(
            f"{path} takes mass from the mesh {listed(missing)}, which is missing or outside the model's "
            "folders. Supply it, or give its body an <inertial>."
        )
    return files.compiled(real=real) if real else model


def _is_free(model: mujoco.MjModel, body: int) -> bool:
    return bool((model.jnt_type[model.jnt_bodyid == body] == mujoco.mjtJoint.mjJNT_FREE).any())


def _vehicle(model: mujoco.MjModel, path: Path) -> int:
    """The outermost body that has the rotors, or else the only free one, or else the only one."""
    sites = [site for index in range(model.nactuator) if (site := driven_site(model, index)) is not None]
    driven = set(model.body_rootid[model.site_bodyid[sites]].tolist()) - {0}
    outermost = {body for body in model.body_rootid.tolist() if body and model.body_subtreemass[body] > 0}
    free = {body for body in outermost if _is_free(model, body)}
    found = (driven & free) or driven or free or outermost
    if len(found) != 1:
        raise InputError(f"{path} must have one free body that is the vehicle, and has {len(found)}.")
    return found.pop()


def _add_gravity(draft: Draft, model: mujoco.MjModel) -> None:
    gravity = model.opt.gravity
    size = float(np.linalg.norm(gravity))
    if size == 0 or model.opt.disableflags & int(_FLAGS.mjDSBL_GRAVITY):
        draft.note("Assumed: the Earth's gravity. The file has none.")
        return
    if not np.isclose(size, USUAL_GRAVITY):
        draft.gravity = size
        draft.note(f"Kept: the file's gravity of {size:.5g} m/s².")
    if not np.isclose(gravity[2], -size):
        draft.note(f"Assumed: gravity points down the z axis. The file's is {gravity.tolist()}.")


def _name_the_rest(draft: Draft, model: mujoco.MjModel, root: int) -> None:
    bodies = model.body_rootid == root
    joints = np.flatnonzero(bodies[model.jnt_bodyid])
    if hinged := [
        model.joint(each).name or f"number {each}" for each in joints if model.jnt_bodyid[each] != root
    ]:
        draft.note(f"Assumed: the joints {listed(hinged)} stay as the file places them.")
    if not _is_free(model, root):
        draft.note("Assumed: the body flies freely, with no drag. The file gives it no free joint.")
    sizes = model.geom_size[bodies[model.geom_bodyid]]
    if (np.where(sizes > 0, sizes, sizes[:, :1]).prod(axis=1) < LEAST_VOLUME).any():
        draft.note("Left out, as MuJoCo leaves it out: the mass of any geom of under 1e-14 m³.")
    own = model.dof_bodyid == root
    unmodelled = {
        "gravity compensation (gravcomp)": model.body_gravcomp[bodies].any(),
        "the wind": model.opt.wind.any(),
        "the armature of the body's joint": model.dof_armature[own].any(),
        "the friction of the body's joint (frictionloss)": model.dof_frictionloss[own].any(),
        "the stiffness of the body's joint": model.jnt_stiffness[model.jnt_bodyid == root].any(),
        "tendons": model.ntendon,
        "equality constraints": model.neq,
    }
    for what, is_present in unmodelled.items():
        if is_present:
            draft.note(f"Left out: {what}.")


def _add_drag(draft: Draft, model: mujoco.MjModel, root: int, centre: Float[np.ndarray, "3"]) -> None:
    """Move the body along and about each axis at two speeds, and see how MuJoCo resists."""
    model.opt.wind[:] = 0
    model.opt.disableflags |= int(_FLAGS.mjDSBL_CONSTRAINT) | int(_FLAGS.mjDSBL_CONTACT)
    data = mujoco.MjData(model)
    first, place = model.body_dofadr[root], model.jnt_qposadr[model.body_jntadr[root]]
    data.qpos[place + 3 : place + 7] = 1, 0, 0, 0

    def resistance(axis: int, speed: float) -> float:
        velocity, rate = np.split(np.eye(6)[axis], 2)
        motion = np.concatenate([velocity - np.cross(rate, centre), rate])  # about the centre of mass
        data.qvel[first : first + 6] = speed * motion
        mujoco.mj_forward(model, data)
        return float(-data.qfrc_passive[first : first + 6] @ motion)

    rest, slow, fast = (np.array([resistance(axis, speed) for axis in range(6)]) for speed in (0, 1, 2))
    quadratic = ((fast - 2 * slow + rest) / 2).round(14).clip(min=0)
    linear = (slow - rest - quadratic).round(12).clip(min=0)
    if linear.any() or quadratic.any():
        draft.drag = {"linear": linear[:3].tolist(), "quadratic": quadratic[:3].tolist()}
        draft.drag["angular"] = quadratic[3:].tolist()
        draft.note("Assumed: the drag that MuJoCo's air and damping give along and about each axis alone.")
    if (linear[3:] > 0.1 * quadratic[3:]).any():
        draft.note(f"Left out: damping of rotation, of up to {linear[3:].max():.3g} N m s.")
