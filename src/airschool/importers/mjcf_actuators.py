"""The rotors among a compiled MuJoCo model's actuators."""

from collections.abc import Mapping

import mujoco
import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.importers.documents import listed
from airschool.importers.draft import Draft, DraftRotor
from airschool.importers.geometry import Transform, transform, z_along
from airschool.importers.sdf_elements import not_understood

_FILTERS = (int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT))


def driven_site(model: mujoco.MjModel, index: int) -> int | None:
    is_at_site = model.actuator_trntype[index] == mujoco.mjtTrn.mjTRN_SITE
    return int(model.actuator_trnid[index, 0]) if is_at_site else None


def add_rotors(draft: Draft, model: mujoco.MjModel, sites: Mapping[int, Transform]) -> None:
    """`sites` are those on the vehicle."""
    pushing, others = {}, []
    for index in range(model.nactuator):
        site, group = driven_site(model, index), int(model.actuator_group[index])
        is_disabled = 0 <= group <= 30 and model.opt.disableactuator >> group & 1
        if site is not None and site in sites and not is_disabled:
            pushing[index] = sites[site]
        else:
            others.append(_name(model, index))
    if others:
        draft.note(
            f"Left out: the actuators {listed(others)}, which are off or push at no site of the vehicle."
        )
    if twisting := [_name(model, index) for index in pushing if not _gear(model, index)[:3].any()]:
        draft.note(f"Left out: all actuators, as {listed(twisting)} give moments alone, which no rotor does.")
        return
    draft.rotors = [_rotor(draft, model, index, frame) for index, frame in pushing.items()]
    if draft.rotors:
        draft.note("Assumed: thrust goes with the square of the command. In MuJoCo it is commanded directly.")
    if model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_ACTUATION):
        draft.note("Assumed: the actuators work. The file disables actuation.")


def _name(model: mujoco.MjModel, index: int) -> str:
    return model.actuator(index).name or f"number {index}"


def _gear(model: mujoco.MjModel, index: int) -> Float[np.ndarray, "6"]:
    return model.actuator_gear[model.actuator_outadr[index]]


def _rotor(draft: Draft, model: mujoco.MjModel, index: int, site: Transform) -> DraftRotor:
    _check(model, index)
    force, torque = np.split(_gear(model, index), 2)  # for an output of 1
    least, most = _outputs(draft, model, index)
    if (site[:3, :3] @ force)[2] < 0 and least < 0:  # It lifts when its output is negative.
        force, torque, least, most = -force, -torque, -most, -least
    if not np.isfinite(most):
        raise InputError(
            f"The actuator {listed([_name(model, index)])} has no greatest thrust. Give it a ctrlrange or a "
            "forcerange."
        )
    if least < 0:
        draft.note("Assumed: the rotors only push. The file lets them pull as well.")
    if model.actuator_delay[index]:
        draft.note(f"Left out: the actuators' delay of {model.actuator_delay[index]:.3g} s.")
    size, idle = float(np.linalg.norm(force)), max(least, 0.0)
    twist = float(torque @ force) / size**2
    # A torque across the push is the same as pushing further out.
    offset = np.cross(force, torque) / size**2
    lag = float(model.actuator_dynprm[index, 0]) if model.actuator_dyntype[index] in _FILTERS else 0.0
    return DraftRotor(
        frame=site @ transform(offset, z_along(force)),
        anticlockwise=twist < 0,
        thrust=(size * idle, 0.0, size * (most - idle)),
        torque_per_thrust=abs(twist),
        lag=(lag, lag) if lag else None,
    )


def _check(model: mujoco.MjModel, index: int) -> None:
    """A rotor's output is a gain times its control, plus a constant. A site's length is always zero."""
    gain, bias = model.actuator_gaintype[index], model.actuator_biastype[index]
    is_plain_gain = gain == mujoco.mjtGain.mjGAIN_FIXED or (
        gain == mujoco.mjtGain.mjGAIN_AFFINE and not model.actuator_gainprm[index, 2]
    )
    is_plain_bias = bias == mujoco.mjtBias.mjBIAS_NONE or (
        bias == mujoco.mjtBias.mjBIAS_AFFINE and not model.actuator_biasprm[index, 1:3].any()
    )
    faults = {
        "gaintype": not is_plain_gain,
        "biastype": not is_plain_bias,
        "dyntype": model.actuator_dyntype[index] not in (int(mujoco.mjtDyn.mjDYN_NONE), *_FILTERS),
        "refsite": model.actuator_trnid[index, 1] >= 0,
        "input": model.actuator_ctrlnum[index] != 1 or model.actuator_outnum[index] != 1,
    }
    for what, is_fault in faults.items():
        if is_fault:
            raise not_understood(
                f"an actuator, {listed([_name(model, index)])}, with a {what} unlike a rotor's"
            )


def _outputs(draft: Draft, model: mujoco.MjModel, index: int) -> tuple[float, float]:
    """The least and the greatest, through each of MuJoCo's limits in turn."""
    control = model.actuator_ctrladr[index]
    is_clamped = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
    is_limited = is_clamped and model.actuator_ctrllimited[control]
    has_other_limit = model.actuator_forcelimited[index] or model.actuator_actlimited[index]
    ends = np.array([-np.inf, np.inf])
    if is_limited:
        ends = model.actuator_ctrlrange[control]
    elif model.actuator_ctrlrange[control].any() and not has_other_limit:
        ends = model.actuator_ctrlrange[control]
        draft.note("Assumed: controls stay within their ctrlrange. The file does not enforce it.")
    if model.actuator_actlimited[index]:
        ends = ends.clip(*model.actuator_actrange[index])
    gain = model.actuator_gainprm[index, 0]
    ends = ends * gain if gain else np.zeros(2)
    if model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE:
        ends = ends + model.actuator_biasprm[index, 0]
    if model.actuator_forcelimited[index]:
        ends = ends.clip(*model.actuator_forcerange[index])
    return float(ends.min()), float(ends.max())
