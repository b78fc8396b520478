"""Numbers in a multirotor's file that no real vehicle has. Most come from a wrong unit or a copied value."""

from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.handling import Handling

# Each bound is well beyond the presets of real vehicles.
MOST_BRAKING = 4.0  # m/s² from drag, at 2 m/s
MOST_ANGULAR_BRAKING = 5.0  # rad/s² from drag, at 1 rad/s
MOST_THRUST_TO_WEIGHT = 15.0
MOST_LOADING = 2000.0  # N of thrust for each m² of the square across the rotors
MOST_LAG = 0.5  # s
LEAST_THRUST_TO_WEIGHT = 1.1


def doubts(file: MultirotorFile) -> list[str]:
    """Raises `InputError` for a vehicle that cannot fly at all."""
    vehicle = file.build()
    thrust_to_weight = float(Handling.of(vehicle).thrust_to_weight)
    arm = float(vehicle.arm)
    found = [*_of_inertia(file, arm), *_of_motors(file, arm, thrust_to_weight), *_of_drag(file)]
    notes = [f"Looks impossible: {doubt}." for doubt in found]
    if thrust_to_weight < LEAST_THRUST_TO_WEIGHT:
        notes.append(
            f"Looks too weak: the thrust is {thrust_to_weight:.3g} times the weight, which leaves almost "
            "nothing to steer with. Check `mass` and `motor.thrust`."
        )
    return notes


def _of_inertia(file: MultirotorFile, arm: float) -> list[str]:
    least, middle, most = sorted(file.inertia)
    found = []
    if most > 1.01 * (least + middle):
        found.append("one moment of inertia is more than the other two together, as no body's can be")
    if most > 1.5 * file.mass * arm**2:
        found.append("the inertia is more than all of the mass would give at the rotors")
    return found


def _of_motors(file: MultirotorFile, arm: float, thrust_to_weight: float) -> list[str]:
    torque, thrust = file.motor.torque_per_thrust, thrust_to_weight * file.mass * file.gravity
    found = []
    if torque > 0.35 * arm:
        found.append(f"a yaw torque of {torque:.3g} m times thrust is far above a propeller's")
    if thrust_to_weight > MOST_THRUST_TO_WEIGHT:
        found.append(f"the thrust is {thrust_to_weight:.3g} times the weight")
    elif thrust > MOST_LOADING * (2 * arm) ** 2:
        found.append(f"no propellers that fit on arms of {arm:.3g} m give {thrust:.3g} N of thrust")
    if max(file.motor.lag) > MOST_LAG:
        found.append(f"a motor lag of {max(file.motor.lag):.3g} s is far longer than a multirotor's")
    return found


def _of_drag(file: MultirotorFile) -> list[str]:
    drag, found = file.drag, []
    force = max(2 * linear + 4 * square for linear, square in zip(drag.linear, drag.quadratic, strict=True))
    if force > MOST_BRAKING * file.mass:
        sizes = [(max(drag.linear), "N s/m"), (max(drag.quadratic), "N s²/m²")]
        stated = " and ".join(f"{size:.2g} {unit}" for size, unit in sizes if size)
        found.append(
            f"a drag of {stated} on {file.mass:.3g} kg is {force / file.mass / file.gravity:.2g} times the "
            "weight at only 2 m/s. Check [drag], which may be a larger vehicle's"
        )
    braking = max(torque / inertia for torque, inertia in zip(drag.angular, file.inertia, strict=True))
    if braking > MOST_ANGULAR_BRAKING:
        found.append(f"the angular drag slows a turn of 1 rad/s by {braking:.3g} rad/s²")
    return found
