"""Fitting a multirotor to a log, by the gradients of our own physics over short windows of it."""

import functools
from collections.abc import Callable, Mapping

import jax
import numpy as np
from jaxtyping import Float, Int

from airschool.compiling import compiler
from airschool.core.errors import InputError
from airschool.fitting import layout, plausibility, replay, residuals
from airschool.fitting.findings import SHORT, Findings
from airschool.fitting.least_squares import Solution, Unknown, solve
from airschool.fitting.parameters import (
    DELAY_UNIT,
    DRAG_UNIT,
    ESTIMATE,
    FORCES,
    INERTIAS,
    MOTORS,
    NAMES,
    RESPONSE,
    TORQUES,
    Parameters,
    adjusted,
    adjusted_curve,
)
from airschool.fitting.replay import Signals, Starts
from airschool.fitting.residuals import WINDOW, Residuals, Stage
from airschool.fitting.result import Fit, described
from airschool.fitting.thrust_curve import ThrustCurve
from airschool.fitting.unexplained import Disturbance, calmest
from airschool.logs.log import Log
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.multirotor import Multirotor

STRIDE = 3  # rows between windows
MIN_WINDOWS, MAX_WINDOWS = 60, 10_000
MAX_ROWS = 15_000  # More flight than this costs time, and tells little more.
GROUP = 100  # rows whose windows count as one observation
MIN_LAG = 0.005  # s; a lag of zero could never be scaled up
LOW_SPEED = 0.7  # of the usual command; a log that stays above it says nothing of the thrust at rest
MOST_AT_REST = 0.4  # of the usual thrust; no rotor idles faster, so a log that says so is not believed
UNEXPLAINED = 0.7  # the share of the variance of quick turns that may be left, for an inertia to count
MOST_LOPSIDED = 0.9  # the logarithm of the ratio of the roll and pitch inertias, beside the start's
AXIS_PARAMETERS = ({"inertia_x"}, {"inertia_y"}, {"yaw_torque", "inertia_z", "spin_up"})
OF_THE_AIR = {"drag_level", "drag_upward", "drag_height", "wind_x", "wind_y", "bias_x", "bias_y"}
AIR_TERMS = {"share_level", "share_upward", "inflow", "flapping"}
OF_THE_MOTORS = {"lag", "lag_falling", "thrust_exponent", "thrust_at_rest"}


def fit(file: MultirotorFile, log: Log) -> Fit:
    """The mass and the rotors' places are taken as known. The rest of `file` is where the fit starts.

    It goes in stages, each on the part of the motion that tells most about its own parameters.
    Raises `InputError` rather than return a vehicle that could not exist.
    """
    fitter = _Fitter(file, log)
    if {"rotor_speeds", "commands"} <= fitter.signals.keys():
        fitter.fit_motors()
    if {"accelerometer", "velocity"} <= fitter.signals.keys():
        fitter.keep(fitter.solved(residuals.estimate, ESTIMATE))
    fitter.fit_forces()
    if not log.too_slow:
        fitter.fit_inertias()
    fitter.keep(fitter.solved(residuals.slow_turns, TORQUES))
    vehicle = fitter.vehicle()
    plausibility.check_vehicle(vehicle, fitter.start)
    force, torque = (None, None) if log.too_slow else fitter.disturbances()
    found = Findings(fitter.values, fitter.standard_errors, fitter.gains, force, torque)
    return described(file, log, vehicle, fitter.speed, fitter.top_speed, found)


class _Fitter:
    """One fit's data, and the parameters that its stages have found so far."""

    def __init__(self, file: MultirotorFile, log: Log) -> None:
        log = log.excerpts(MAX_ROWS)
        self.signals = {name: values.astype(np.float32) for name, values in log.signals.items()}
        self.signals["drain"] = _drain(log)
        self.usable, self.starts, self.slow = log.usable, _window_starts(log), bool(log.too_slow)
        self.values = dict.fromkeys(NAMES, 0.0)
        self.standard_errors: dict[str, float | None] = dict.fromkeys(NAMES)
        self.gains: dict[str, float] = {}
        self.fixed = self._beyond_the_log()
        if log.seconds < SHORT:
            self.fixed |= AIR_TERMS | {"spin_up", "sag", "drag_height", "wind_x", "wind_y"}
        self.start = self._cleared(file.build())
        turning = layout.Turning.of(self.start, log.signals, self.starts)
        layout.check(self.start, log, turning, self.starts)
        self.first_delay = turning.delay
        self.top_speed: float | None = None
        by_speeds = "commands" not in self.signals
        if by_speeds:
            self.top_speed = file.motor.top_speed or _top_speed(self.start, log)
            self.signals["rotor_speeds"] /= self.top_speed
            self.fixed |= OF_THE_MOTORS | {"sag"}
        speeds = self.signals["rotor_speeds" if by_speeds else "commands"][log.usable]
        self.speed = float(np.median(speeds))
        plausibility.check_usual_speed(self.speed, measured=by_speeds)
        if np.percentile(speeds, 2) > LOW_SPEED * self.speed:
            self.fixed.add("thrust_at_rest")
        self.curve = _starting_curve(self.start, self.speed, square_law=by_speeds)

    def _beyond_the_log(self) -> set[str]:
        """The parameters that its kind of signals cannot tell."""
        fixed = set()
        if "velocity" not in self.signals:
            fixed |= OF_THE_AIR | AIR_TERMS | {"estimate_delay"}
        if self.slow:
            fixed |= OF_THE_MOTORS | AIR_TERMS | {"force_delay", "spin_up"}
        return fixed

    def _cleared(self, start: Multirotor) -> Multirotor:
        """Without the optional terms that this log can find afresh."""
        terms = {
            "rotor_share": "share_level",
            "inflow": "inflow",
            "flapping": "flapping",
            "spin_up": "spin_up",
        }
        cleared = {field: None for field, name in terms.items() if name not in self.fixed}
        lags = max(start.lag_rising, MIN_LAG), max(start.lag_falling, MIN_LAG)
        return start.replace(lag_rising=lags[0], lag_falling=lags[1], **cleared)

    def solved(
        self, stage: Stage, unknowns: Mapping[str, Unknown], without: set[str] | None = None
    ) -> Solution:
        fixed = self.fixed | (without or set())
        free = {
            name: unknown._replace(first=0.0 if unknown.optional else self.values[name] or unknown.first)
            for name, unknown in unknowns.items()
            if name not in fixed
        }
        data = self.values, self.start, self.curve, self.signals, self.starts
        return solve(_of_parameters(stage), free, self.starts // GROUP, *data)

    def keep(self, solution: Solution) -> None:
        self.values.update(solution.values)
        self.standard_errors.update(solution.standard_errors)
        self.gains = {name: gain for name, gain in self.gains.items() if name not in solution.values}
        self.gains.update(solution.gains)

    def vehicle(self, solution: Solution | None = None) -> Multirotor:
        values = self.values | solution.values if solution else self.values
        return jax.tree.map(float, adjusted(self.start, self.curve, values))

    def fit_motors(self) -> None:
        """Afterwards each measured speed stands as the command that would hold it, on a full battery."""
        measured = self.signals["rotor_speeds"]
        usual = float(np.median(measured[self.starts]))
        self.signals["rotor_speeds"] = measured / usual
        self.keep(self._with_likely_rest(residuals.motors, MOTORS))
        self._make_thrust_rise()
        self.fixed |= OF_THE_MOTORS | {"sag"}
        vehicle = self.vehicle()
        thrust_to_weight = vehicle.rotors * vehicle.thrust_curve.sum() / (vehicle.mass * vehicle.gravity)
        self.top_speed = float(usual * np.exp(self.values["gain"]) * thrust_to_weight**0.5)
        self.signals["rotor_speeds"] = replay.as_commands(vehicle, measured / self.top_speed)

    def _with_likely_rest(self, stage: Stage, unknowns: Mapping[str, Unknown]) -> Solution:
        solution = self.solved(stage, unknowns)
        if self.curve.at_rest + solution.values.get("thrust_at_rest", 0.0) > MOST_AT_REST:
            self.fixed.add("thrust_at_rest")
            self.values["thrust_at_rest"], self.standard_errors["thrust_at_rest"] = 0.0, None
            return self.solved(stage, unknowns)
        return solution

    def fit_forces(self) -> None:
        if "accelerometer" in self.signals:
            self.fixed.add("estimate_delay")
        self.keep(self._with_likely_rest(residuals.slow_forces if self.slow else residuals.forces, FORCES))
        if "lag" not in self.fixed:
            slow = dict(self.values)
            if "velocity" not in self.signals:  # Unseen drag may then have spoilt these.
                self.values |= dict.fromkeys(("lag", "lag_falling", "force_delay"), 0.0)
            quick, self.values = self.solved(residuals.quick_forces, RESPONSE), slow
            if _refutes(quick, slow):
                self.keep(quick)
                self.fixed |= {*RESPONSE}
                self.keep(self._with_likely_rest(residuals.forces, FORCES))
        if self.standard_errors["thrust"] is None:
            raise InputError("The log does not even determine the thrust. Check its columns and units.")
        self._make_thrust_rise()
        self._make_drag_resist()

    def _make_thrust_rise(self) -> None:
        fitted = adjusted_curve(self.curve, self.values)
        plausibility.check_exponent(float(fitted.exponent))
        rising = fitted.rising()
        self.values["thrust_exponent"] = float(rising.exponent - self.curve.exponent)
        self.values["thrust_at_rest"] = float(rising.at_rest - self.curve.at_rest)

    def _make_drag_resist(self) -> None:
        """Drag a little below zero is none. Far below, it shows wind or delay, and nothing of the drag."""
        forward, sideways, upward = map(float, self.start.linear_drag / (DRAG_UNIT * self.start.mass))
        for name, at_start in ("drag_level", min(forward, sideways)), ("drag_upward", upward):
            drag = at_start + self.values[name]
            if drag < -FORCES[name].limit:
                self.values[name], self.standard_errors[name] = 0.0, None
            elif drag < 0:
                self.values[name] = -at_start

    def fit_inertias(self) -> None:
        if self.standard_errors["lag"] is not None:
            self.fixed.add("lag")
        unknowns = INERTIAS | {"delay": INERTIAS["delay"]._replace(first=self.first_delay / DELAY_UNIT)}
        solution = self.solved(residuals.quick_turns, unknowns)
        doubtful = self._unexplained(solution)
        roll, pitch, yaw = self.vehicle(solution).inertia
        # No flat body has such a yaw inertia, so the little that hints at it in this log is misleading.
        if solution.standard_errors["inertia_z"] and not max(roll, pitch) < yaw < roll + pitch:
            doubtful.add("inertia_z")
        # Noise in the commands makes an inertia seem larger, so of two far apart the less is believed.
        lopsided = solution.values["inertia_x"] - solution.values["inertia_y"]
        if abs(lopsided) > MOST_LOPSIDED:
            doubtful |= {"inertia_x" if lopsided > 0 else "inertia_y"}
        if any(solution.standard_errors.get(name) for name in doubtful):
            solution = self.solved(residuals.quick_turns, unknowns, without=doubtful)
        self.keep(solution)

    def _unexplained(self, solution: Solution) -> set[str]:
        """A gain fitted to motion that the rotors hardly explain is biased, however small its error."""
        turns = layout.second_difference(self.signals["body_rate"], self.starts)
        left, whole = np.median(solution.residuals**2, axis=0), np.median(turns**2, axis=0)
        unexplained = set()
        for axis, names in enumerate(AXIS_PARAMETERS):
            if left[axis] >= UNEXPLAINED * whole[axis]:
                unexplained |= names
        return unexplained

    def disturbances(self) -> tuple[Disturbance, Disturbance]:
        """Those of the velocity, and of the body rate."""
        data = self.values, self.start, self.curve, self.signals
        velocity, rate = jax.device_get(compiler.jit(_step_errors, "none")(*data))
        calm = calmest(self.signals, self.starts)
        return Disturbance.of(velocity, self.usable, calm), Disturbance.of(rate, self.usable, calm)


def _step_errors(
    parameters: Parameters, start: Multirotor, curve: ThrustCurve, signals: Signals
) -> tuple[residuals.StepErrors, residuals.StepErrors]:
    arguments = adjusted(start, curve, parameters), parameters, signals
    return residuals.velocity_errors(*arguments), residuals.rate_errors(*arguments)


@functools.cache
def _of_parameters(stage: Stage) -> Callable[..., Residuals]:
    """A stage's residuals, as a function of the parameters that it is free to change."""

    def of_parameters(
        free: Parameters,
        known: Parameters,
        start: Multirotor,
        curve: ThrustCurve,
        signals: Signals,
        starts: Starts,
    ) -> Residuals:
        parameters = {**known, **free}
        return stage(adjusted(start, curve, parameters), parameters, signals, starts)

    return of_parameters


def _window_starts(log: Log) -> Int[np.ndarray, " windows"]:
    starts = log.starts(WINDOW)[::STRIDE]
    if len(starts) < MIN_WINDOWS:
        raise InputError("The log has under two seconds of unbroken flight, which is too little to fit.")
    return starts[:: 1 + len(starts) // MAX_WINDOWS]


def _drain(log: Log) -> Float[np.ndarray, "rows 1"]:
    """From 0 where the battery is fullest to 1 where it is emptiest."""
    falling = -log.signals["voltage"] if "voltage" in log.signals else log.signals["elapsed"]
    flown = falling[log.usable]
    return ((falling - flown.min()) / (np.ptp(flown) + 1e-6)).astype(np.float32)


def _top_speed(start: Multirotor, log: Log) -> float:
    """A log cannot tell it. This is the speed, in rad/s, that would give the start's full thrust."""
    speeds = log.signals["rotor_speeds"][log.usable]
    hover_squared = np.median((speeds**2).mean(axis=1))
    thrust_to_weight = start.rotors * start.thrust_curve.sum() / (start.mass * start.gravity)
    return float(max((hover_squared * thrust_to_weight) ** 0.5, np.percentile(speeds, 99.9)))


def _starting_curve(start: Multirotor, speed: float, square_law: bool) -> ThrustCurve:
    """It carries the vehicle at the log's usual speed, and has the start's shape if that is sound."""
    thrust = start.mass * start.gravity / start.thrust_scale.sum()
    constant, linear, square = start.thrust_curve
    if square_law or constant + linear * speed + square * speed**2 <= 0:
        return ThrustCurve(speed, thrust, 2.0, 0.0)
    curve = ThrustCurve.of(start.thrust_curve, speed)._replace(thrust=thrust)
    if linear < 0:  # Of a curve that dips, the thrust at rest is an artefact.
        curve = curve._replace(exponent=float(np.clip(curve.exponent, 1, 2)), at_rest=0.0)
    return curve


def _refutes(quick: Solution, values: Mapping[str, float]) -> bool:
    """Quick forces feel more noise than slow ones, so they win only where those are clearly wrong."""
    deviations = []
    for name in "lag", "thrust_exponent":
        error = quick.standard_errors[name]
        if error is None:
            return False
        deviations.append(abs(quick.values[name] - values[name]) / error)
    return max(deviations) > 3
