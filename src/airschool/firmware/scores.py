"""What a recorded flight shows, of its controller and of the firmware's estimator."""

import itertools
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.transform import Rotation

from airschool.firmware import plan
from airschool.firmware.flight import FlightRecord

Rows = Float[np.ndarray, "samples 3"]

UNITS = {
    "hold_error": "m",
    "rocking": "rad/s",
    "hand_over_dip": "m",
    "step_settling": "s",
    "path_error": "m",
    "true_path_error": "m",
    "hand_back_dip": "m",
    "touchdown_speed": "m/s",
}
FAULT_UNITS = {"true_drift": "m", "touchdown_speed": "m/s"}
SETTLING, SETTLED = 3.0, 0.1  # s after a hand-over, and m from a step's end
TRACE_STRIDE = 5


def score(record: FlightRecord, by_policy: bool) -> dict[str, Any]:
    """A measure is None if the flight ended before its part did, or if the step never settled."""
    times, wanted = record.truth.time, plan.place_at(record.truth.time)
    estimate = _resampled(record.places, times)[:, :3]
    error = np.linalg.norm(estimate - wanted, axis=1)
    # The estimator's frame is fixed to the world's at the hand-over.
    frame = (estimate - record.truth.position)[
        min(np.searchsorted(times, plan.BEGINS["hand-over"]), len(times) - 1)
    ]
    truth = record.truth.position + frame

    def over(part: str, measure: Any, skip: float = 0.0, cut: float = 0.0) -> float | None:
        begin, end = plan.BEGINS[part] + skip, plan.BEGINS[part] + plan.PARTS[part] - cut
        return measure((times >= begin) & (times < end)) if times[-1] >= end else None

    def dip(during: Bool[np.ndarray, " samples"]) -> float:
        """Coming down to the setpoint is no dip."""
        heights = estimate[during, 2]
        return float(max(min(heights[0], plan.HEIGHT) - heights.min(), 0.0))

    def settling(during: Bool[np.ndarray, " samples"]) -> float | None:
        away = error[during] > SETTLED
        return (
            None if away[-1] else float(times[during][away].max(initial=times[during][0]) - times[during][0])
        )

    compared = [mode for time, mode in zip(times, record.modes, strict=True) if plan.is_compared(time - 0.5)]
    kept = not by_policy or set(compared[:-60]) == {"policy"}
    ending = record.ending if kept or record.ending != "landed" else "left the policy early"
    return {
        "success_rate": float(ending == "landed"),
        "hold_error": over("hand-over", lambda at: _rms(error[at, None]), SETTLING),
        "rocking": over("hand-over", lambda at: _rms(record.truth.body_rate[at, :2]), SETTLING),
        "hand_over_dip": over("hand-over", dip, cut=SETTLING),
        "step_settling": over("step", settling),
        "path_error": over("path", lambda at: _rms(error[at, None]), plan.RAMP, plan.RAMP),
        "true_path_error": over("path", lambda at: _rms((truth - wanted)[at]), plan.RAMP, plan.RAMP),
        "hand_back_dip": over("hand-back", dip) if by_policy else None,
        "touchdown_speed": record.touchdown,
        "ending": ending,
        "trace": _trace(times, wanted, estimate),
    }


def score_fault(record: FlightRecord) -> dict[str, Any]:
    """`true_drift` is the furthest on the level that it went from where the fault found it."""
    after = record.truth.time >= min(plan.BEGINS["step"], record.truth.time[-1])
    level = record.truth.position[after, :2]
    modes = [mode for mode, _ in itertools.groupby(itertools.compress(record.modes, after))]
    return {
        "true_drift": float(np.linalg.norm(level - level[0], axis=1).max()),
        "touchdown_speed": record.touchdown or None,
        "ending": record.ending,
        "modes": ", then ".join(modes),
    }


def estimator_errors(record: FlightRecord) -> dict[str, float]:
    """Of a whole flight, in the terms of `task.estimator`. The lags are least-squares fits over the path."""
    truth, times = record.truth, record.truth.time
    on_path = (times >= plan.BEGINS["path"]) & (times < plan.BEGINS["rest"])
    flying = (times >= plan.BEGINS["hand-over"]) & (times < plan.BEGINS["landing"])
    places, attitudes = _resampled(record.places, times), _resampled(record.attitudes, times)

    def lag(estimated: Rows, true: Rows) -> float:
        change, error = np.gradient(true, times, axis=0)[on_path], (estimated - true)[on_path]
        return float(-(change * (error - error.mean(axis=0))).sum() / (change**2).sum())

    believed, real = (
        Rotation.from_quat(np.roll(each, -1, axis=1)) for each in (attitudes[:, :4], truth.quaternion)
    )
    offset = (places[:, :3] - truth.position)[flying][::100]
    return {
        "position_lag": lag(places[:, :3], truth.position),
        "velocity_lag": lag(places[:, 3:], truth.velocity),
        "tilt_bias": float(abs((real.inv() * believed).as_rotvec()[flying, :2].mean(axis=0)).max()),
        "drift": _rms(np.diff(offset, axis=0)) / 3**0.5,
        "velocity_error": _rms((places[:, 3:] - truth.velocity)[flying]) / 3**0.5,
    }


def _resampled(rows: Float[np.ndarray, "rows columns"], times: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(times, rows[:, 0], column) for column in rows.T[1:]], axis=1)


def _rms(vectors: Float[np.ndarray, "samples size"]) -> float:
    return float(np.sqrt((vectors**2).sum(axis=1).mean()))


def _trace(times: np.ndarray, wanted: Rows, estimate: Rows) -> dict[str, list[float]]:
    names = "time_s", "target_x_m", "target_y_m", "target_z_m", "x_m", "y_m", "z_m"
    columns = np.column_stack([times, wanted, estimate])[::TRACE_STRIDE].round(3)
    return dict(zip(names, columns.T.tolist(), strict=True))
