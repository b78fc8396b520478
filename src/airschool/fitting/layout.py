"""Which of a log's motors is which rotor, and which way each turns."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from airschool import frames
from airschool.core.errors import InputError
from airschool.fitting.residuals import QUICK, WINDOW
from airschool.logs.cleaning import STEP
from airschool.logs.log import Log
from airschool.logs.raw import RotorPlan
from airschool.logs.units import NEGATE, Logged
from airschool.vehicles.multirotor import Multirotor

DELAYS = range(-2, 12)  # steps by which the body rate may be logged later than the motors
CLEAR = 0.5  # the correlation from which turns are taken to follow the motors
SLOW = 18  # steps
CLEAR_SPIN = 0.15  # the evidence from which the spins count as shown
MOST_BEARING_ERROR = 0.6  # rad, between a firmware's rotor and the vehicle's
_FIRMWARES = {"px4": "PX4's and ArduPilot's", "betaflight": "Betaflight's"}

type Starts = Int[np.ndarray, " windows"]
type Effects = Float[np.ndarray, "rotors 3"]  # of each motor on roll, pitch and yaw, in any unit


class Turning(NamedTuple):
    """Quick changes in a log's motors, and those in its body rate that follow."""

    pushes: Float[np.ndarray, "windows rotors"]
    turns: Float[np.ndarray, "windows 3"]
    delay: float  # s between the two

    @staticmethod
    def of(vehicle: Multirotor, signals: Logged, starts: Starts) -> Turning:
        """At the delay at which some mix of the motors best explains roll and pitch."""
        rows = starts - min(DELAYS)
        pushes, found = second_difference(_impulses(vehicle, signals), rows), []
        for delay in DELAYS:
            turns = second_difference(signals["body_rate"], rows + delay)
            sizes = np.linalg.norm(turns, axis=1)
            calm = sizes <= np.percentile(sizes, 98)  # One crash would outweigh all the rest.
            found.append(Turning(pushes[calm], turns[calm], delay * STEP))
        # A controller's answer to a turn also follows it closely, so the vehicle's own signs go first.
        agreements = [each.agreement(_effects(vehicle))[:2] for each in found]
        best = int(np.argmax(np.sum(agreements, axis=1)))
        if agreements[best].min() > CLEAR:
            return found[best]
        return max(found, key=lambda each: each.agreement(each.best_mix())[:2].sum())

    def best_mix(self) -> Effects:
        return np.linalg.lstsq(self.pushes, self.turns, rcond=1e-3)[0]

    def agreement(self, effects: Effects) -> Float[np.ndarray, "3"]:
        """The correlation, about each axis, of the turns with what the motors would do."""
        predicted = self.pushes @ effects
        lengths = np.linalg.norm(predicted, axis=0) * np.linalg.norm(self.turns, axis=0)
        return (predicted * self.turns).sum(axis=0) / (lengths + 1e-30)

    def contradicts(self, effects: Effects) -> Bool[np.ndarray, "2"]:
        """In roll and in pitch, whether some other mix of the motors explains the turns far better."""
        possible = self.agreement(self.best_mix())
        return ((possible > CLEAR) & (self.agreement(effects) < 0.7 * possible))[:2]

    @staticmethod
    def best_order(effects: Effects, mix: Effects) -> list[int]:
        """For each rotor, the motor whose part in `mix` is most like its own."""
        mix = (mix - mix.mean(axis=0)) / (mix.std(axis=0) + 1e-30)
        return _cheapest(-effects[:, :2] @ mix[:, :2].T).tolist()


def aligned(log: Log, vehicle: Multirotor) -> Log:
    """With its motors in the vehicle's order, if the firmware says where they are."""
    if log.rotors != vehicle.rotors:
        raise InputError(
            f"The log has {log.rotors} motors, and the vehicle has {vehicle.rotors} rotors. Give its own "
            "file as the vehicle. `airschool vehicle new --rotors N` starts one."
        )
    if log.plan is None:
        return log
    ours = np.arctan2([*vehicle.rotor_y], [*vehicle.rotor_x])
    apart = np.arccos(np.cos(ours[:, None] - bearings(log.plan)))
    reversed_ = np.zeros(apart.shape, bool)
    if log.plan.anticlockwise is not None:
        reversed_ = (np.array([*vehicle.yaw_per_thrust]) < 0)[:, None] != log.plan.anticlockwise
    order = _cheapest(apart + 0.1 * reversed_)  # The spin tells coaxial rotors apart.
    matched = np.arange(vehicle.rotors), order
    if apart[matched].max() > MOST_BEARING_ERROR or reversed_[matched].any():
        differs = "turn the other way from" if reversed_[matched].all() else "are not laid out like"
        raise InputError(
            f"By the firmware's settings in the log, its rotors {differs} the vehicle's. Leave the vehicle "
            "out, and `vehicle fit` takes the rotors from the log."
        )
    return log.with_motors(order.tolist())._replace(numbers=(*(order + 1).tolist(),))


def bearings(plan: RotorPlan) -> Float[np.ndarray, " rotors"]:
    """Anticlockwise from the nose."""
    return np.arctan2(plan.places[:, 1], plan.places[:, 0])


def spin_evidence(vehicle: Multirotor, signals: Logged, starts: Starts) -> float:
    """From 1, if the vehicle always yaws as its spins say, to -1. Yaw is slow, so its span is long."""
    pushes = second_difference(_impulses(vehicle, signals), starts, SLOW) @ _effects(vehicle)[:, 2]
    turns = second_difference(signals["body_rate"], starts, SLOW)[:, 2]
    return float(np.mean(np.sign(pushes.round(6)) * np.sign(turns)))


def true_order(vehicle: Multirotor, turning: Turning) -> list[int] | None:
    """The log's motor for each rotor, if its motion shows them to be in another order."""
    if not turning.contradicts(_effects(vehicle)).any():
        return None
    order = turning.best_order(_effects(vehicle), turning.best_mix())
    return None if turning.contradicts(_effects(vehicle)[np.argsort(order)]).any() else order


def check(vehicle: Multirotor, log: Log, turning: Turning, starts: Starts) -> None:
    """Refuses a log whose turns follow its motors closely, but not as the layout has them."""
    if (wrong := turning.contradicts(_effects(vehicle))).any():
        axes = " and ".join(np.array(["roll", "pitch"])[wrong])
        mistake = "Check the airframe in the firmware's settings." if log.plan else _mistake(vehicle, turning)
        raise InputError(
            f"In this log the motors do not turn the vehicle in {axes} as its layout says. {mistake}"
        )
    if spin_evidence(vehicle, log.signals, starts) < -CLEAR_SPIN:
        raise InputError(
            "In this log the vehicle yaws against its rotors' spins. Either the gyro's z is reversed, or "
            "each rotor turns the other way: then give a file with those spins as --vehicle."
        )


def _mistake(vehicle: Multirotor, turning: Turning) -> str:
    """A gyro with y and z reversed looks like motors with front and rear swapped, so known orders win."""
    if (order := true_order(vehicle, turning)) is None:
        return (
            "Check the motors' order, the signs of body_rate, and that the two share a clock. The body's "
            "axes must be forward, left and up. A frame that is no X needs its own file as --vehicle."
        )
    unchanged = [*range(vehicle.rotors)]
    known = {}
    if vehicle.layout()[:2] == [[1, -1, -1, 1], [-1, -1, 1, 1]]:
        known = {name: np.argsort(frames.MOTOR_ORDERS[key]).tolist() for key, name in _FIRMWARES.items()}
    flipped = turning.best_order(_effects(vehicle), frames.from_ned(turning.best_mix()))
    gyro = ""
    if order not in known.values() and flipped in [unchanged, *known.values()]:
        order, gyro = flipped, f"The gyro's axes are forward, right and down. {NEGATE} body_rate. "
    if order == unchanged:
        return gyro.strip()
    whose = next((name for name, each in known.items() if each == order), "another")
    listed = ", ".join(str(column + 1) for column in order)
    return f"{gyro}The motors are in {whose} order. In --columns, list them as {listed}."


def second_difference(
    values: Float[np.ndarray, "rows columns"], starts: Starts, span: int = QUICK
) -> Float[np.ndarray, "windows columns"]:
    """The change over one span, less that over the span before."""
    return values[starts + 2 * span] - 2 * values[starts + span] + values[starts]


def _cheapest(costs: Float[np.ndarray, "rotors motors"]) -> Int[np.ndarray, " rotors"]:
    """The motor for each rotor, with none taken twice."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and most tables do without it.

    return linear_sum_assignment(costs)[1]


def _effects(vehicle: Multirotor) -> Effects:
    return np.array([vehicle.rotor_y.parts, (-vehicle.rotor_x).parts, vehicle.yaw_per_thrust.parts]).T


def _impulses(vehicle: Multirotor, signals: Logged) -> Float[np.ndarray, "rows rotors"]:
    """Each rotor's speed, summed over the rows before: roughly its impulse, in no particular unit."""
    if "rotor_speeds" in signals:
        speeds = signals["rotor_speeds"].astype(float)
        return np.cumsum(speeds, axis=0) - speeds / 2
    response = np.exp(-np.arange(WINDOW) * STEP / float(vehicle.lag_rising))
    changes = signals["commands"] - signals["commands"][0]
    speeds = np.column_stack([np.convolve(column, response)[: len(column)] for column in changes.T])
    return np.cumsum(speeds, axis=0) - speeds
