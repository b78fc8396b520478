"""Fly runs beside a soft PID in real_air.py, a separate simulator with a real vehicle's flaws.

`write DIR` writes the vehicle files to train on. `fly VEHICLE RUN...` prints the table.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from real_air import STEP, VEHICLES, Air, Flaws, SoftPid, body_z, heading_of

import airschool

FLIGHTS, SECONDS, SCORED, HEADING = 8, 15, 8, 0.5
POINT, ZERO, FORWARD, UP = np.array([[0, 0, 2.0], [0, 0, 0], [1, 0, 0], [0, 0, 1]])
SHOVE, TAKE_OFF, LAND, FAILURE = 3, 2, 7, 5  # when each happens, s

CLEAN = Flaws()
IDEAL_SENSORS = Flaws(command_delay=0.01, thrust_loss=0.1, yaw_imbalance=0.05, noise=0)
MIX = replace(
    IDEAL_SENSORS,
    estimate_delay=0.04,
    velocity_filter=5,
    gyro_filter=30,
    vibration=0.3,
    tilt_bias=np.radians(1),
    noise=1,
)


# A path gives the target and its velocity at a time.
def point(time):
    return POINT, ZERO


def figure_of_eight(time):
    amplitude, frequency = np.array([1, 0.5, 0]), np.array([1, 2, 0]) * 2 * np.pi / 5.5
    return POINT + amplitude * np.sin(frequency * time), amplitude * frequency * np.cos(frequency * time)


def moving(time):
    return POINT + 2 * FORWARD * max(0, time - SHOVE), 2 * FORWARD * (time >= SHOVE)


def joystick(time):
    """The target stays behind, to catch a pilot that still heeds it."""
    return POINT, moving(time)[1]


def far(time):
    return POINT + 20 * FORWARD * (time >= 1), ZERO


def mission(time):
    return UP * (TAKE_OFF <= time < LAND), ZERO


# A score takes the log of one row, by time and flight. Peaks are those of the worst flight.
def during(log, name, start, end=SECONDS):
    return getattr(log, name)[(start <= log.time) & (log.time < end)]


def rms(log, name, start=SECONDS - 1, end=SECONDS):
    return np.sqrt(np.mean(during(log, name, start, end) ** 2))


def holding(log):
    error, rocking, heading = (rms(log, name, SECONDS - SCORED) for name in ["error", "rocking", "heading"])
    return f"{100 * error:.1f}, {rocking:.0f}, {heading:.0f}"


def tilting(log):
    return f"{during(log, 'tilt', SHOVE).max():.0f}"


def dipping(log):
    return f"{100 * (POINT[2] - log.height.min()):.1f}"


def steering(log):
    return f"{tilting(log)}, {rms(log, 'speed_error'):.2f}"


def travelling(log):
    return f"{log.speed.max():.1f}, {log.tilt.max():.0f}, {100 * rms(log, 'error'):.1f}"


def waiting(log):
    return f"{during(log, 'lift', 0, TAKE_OFF).mean():.2f}, {during(log, 'lift', SECONDS - 1).mean():.2f}"


def landing(log):
    aloft = (log.height[-1] > 0.01).sum()
    touchdown = f"{aloft} aloft" if aloft else f"{log.impact.max():.2f}"
    return f"{100 * rms(log, 'error', LAND - 1, LAND):.1f}, {touchdown}"


def limping(log):
    return f"{100 * during(log, 'error', FAILURE).max():.0f}, {100 * rms(log, 'error'):.1f}"


@dataclass(frozen=True)
class Trial:
    name: str
    flaws: Flaws
    path: Callable = point
    score: Callable = holding
    offset: float = 1  # times 10 cm and 0.1 rad, at the start


TRIALS = [
    Trial("clean", CLEAN),
    Trial("the mix", MIX),
    Trial("position and velocity 100 ms late", Flaws(estimate_delay=0.1)),
    Trial("commands 40 ms late", Flaws(command_delay=0.04)),
    Trial("thrust sagging by 25%", Flaws(sag=0.25 / SECONDS)),
    Trial("figure of eight, in the mix", MIX, figure_of_eight),
    Trial("the same with ideal sensors", IDEAL_SENSORS, figure_of_eight),
    Trial("2 m/s step, clean: peak tilt °", CLEAN, moving, tilting),
    Trial("taking over, clean: dip cm", CLEAN, point, dipping, offset=0),
]
AUTOPILOT_TRIALS = [
    Trial("by velocity alone: peak tilt °, final m/s off", MIX, joystick, steering),
    Trial("20 m away: peak m/s, peak tilt °, final cm", MIX, far, travelling),
    Trial("on the ground: thrust/weight before, after", MIX, mission, waiting, offset=0),
    Trial("1 m up and down: top cm, touchdown m/s", MIX, mission, landing, offset=0),
]
DEAD_MOTOR = Trial("a motor dies: peak cm, final cm", replace(MIX, motor_dies=FAILURE), point, limping)


def fly(vehicle, pilot, period, trials, offboard=False):
    """Fly every trial in one batch. Returns the times, and the truth by time, trial and flight."""

    def each(values):
        return np.repeat(values, FLIGHTS, axis=0)

    def targets(time):
        return each([trial.path(time) for trial in trials]).transpose(1, 0, 2)

    # Every row has the same starts, whichever other rows fly.
    offsets = np.tile(np.random.default_rng(0).uniform(-0.1, 0.1, (FLIGHTS, 4)), (len(trials), 1))
    offsets *= each([[trial.offset] for trial in trials])
    flaws = each([trial.flaws for trial in trials])
    air = Air(vehicle, flaws, targets(0)[0] + offsets[:, :3], HEADING + offsets[:, 3], offboard)
    fixed = {"target_heading": np.full(len(offsets), HEADING)}
    if any(trial.path is joystick for trial in trials):
        fixed["velocity_only"] = each([float(trial.path is joystick) for trial in trials])
    calls, times, rows = 0, [], []
    for step in range(round(SECONDS / STEP)):
        time = step * STEP
        if time >= calls * period - STEP / 2:
            target, target_velocity = targets(time)
            command = pilot.act(**air.sensed(), target=target, target_velocity=target_velocity, **fixed)
            command, calls = np.asarray(command, float), calls + 1
        if step % 5 == 0:
            times.append(time)
            rows.append(truth(air, *targets(time)))
        air.step(command)
    shape = len(times), len(trials), FLIGHTS
    return np.array(times), {name: np.reshape([row[name] for row in rows], shape) for name in rows[0]}


def truth(air, target, target_velocity):
    return {
        "error": np.linalg.norm(air.position - target, axis=1),
        "speed": np.linalg.norm(air.velocity, axis=1),
        "speed_error": np.linalg.norm(air.velocity - target_velocity, axis=1),
        "rocking": np.degrees(np.linalg.norm(air.body_rate[:, :2], axis=1)),
        "heading": (np.degrees(heading_of(air.quaternion) - HEADING) + 180) % 360 - 180,
        "tilt": np.degrees(np.arccos(body_z(air.quaternion)[:, 2].clip(-1, 1))),
        "height": air.position[:, 2].copy(),
        "lift": air.lift,
        "impact": air.impact,
    }


def cell(trial, times, log):
    """A flight is lost if it hits the ground (at 2 m/s, if meant to land), or ends 2 m or 2 m/s off."""
    crashed = log["impact"][-1] > (2 if trial.path is mission else 0)
    lost = crashed | ~(log["speed_error" if trial.path is joystick else "error"][-1] < 2)
    if lost.all():
        return f"{FLIGHTS} lost"
    score = trial.score(SimpleNamespace(time=times, **{name: log[name][:, ~lost] for name in log}))
    return f"{lost.sum()} lost; {score}" if lost.any() else score


def column(vehicle, pilot, period, offboard=False):
    trials = TRIALS
    if "velocity_only" in getattr(pilot, "inputs", ()):
        trials = TRIALS + AUTOPILOT_TRIALS + [DEAD_MOTOR] * (vehicle.rotors > 4)
    times, log = fly(vehicle, pilot, period, trials, offboard)
    return {
        trial.name: cell(trial, times, {name: values[:, index] for name, values in log.items()})
        for index, trial in enumerate(trials)
    }


def compare(vehicle, paths, baseline):
    runs = [airschool.load(path) for path in paths]
    pilots = [(path.name, run, run.pilot()) for path, run in zip(paths, runs, strict=True)]
    if baseline:
        pilots.append(("baseline", runs[0], runs[0].pilot(baseline=True)))
    columns = []
    for name, run, pilot in pilots:
        task = run.config.task
        columns.append(
            (name, column(vehicle, pilot, task.period, getattr(task, "control", "") == "offboard"))
        )
    columns.append(("soft PID", column(vehicle, SoftPid(vehicle, 0.01), 0.01)))
    table = [[f"{vehicle.name}: RMS cm, °/s, ° of heading", *(name for name, _ in columns)]]
    for row in max((cells for _, cells in columns), key=len):
        table.append([row, *(cells.get(row, "-") for _, cells in columns)])
    widths = [max(map(len, texts)) for texts in zip(*table, strict=True)]
    for name, *cells in table:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True), sep=" | ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("write").add_argument("directory", type=Path)
    flying = commands.add_parser("fly")
    flying.add_argument("vehicle", choices=VEHICLES)
    flying.add_argument("runs", nargs="+", type=Path)
    flying.add_argument("--baseline", action="store_true", help="also fly the first run's baseline")
    arguments = parser.parse_args()
    if arguments.command == "fly":
        compare(VEHICLES[arguments.vehicle], arguments.runs, arguments.baseline)
        return
    arguments.directory.mkdir(parents=True, exist_ok=True)
    for name, vehicle in VEHICLES.items():
        (arguments.directory / f"{name}.toml").write_text(vehicle.toml(), encoding="utf-8")


if __name__ == "__main__":
    main()
