"""`airschool sitl`: a run's export inside real firmware, beside that firmware's own controller."""

import contextlib
import importlib.util
import math
import os
import re
import tarfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airschool.compiling import cache
from airschool.config.config import Table
from airschool.core.errors import InputError, unknown
from airschool.core.random import check_seed
from airschool.drones.drone import Drone
from airschool.export import bundle, c_source
from airschool.export.flightworthy import QUADROTOR_X
from airschool.export.formats.crazyflie import app, boards
from airschool.export.formats.px4 import module
from airschool.firmware import crazyflie as host
from airschool.firmware import flight, plan, px4_build, scores
from airschool.firmware.world import World
from airschool.runs.run import Run
from airschool.tasks.adaptive.adapt_any import AdaptAny

if TYPE_CHECKING:
    from airschool.firmware.px4 import Setup

Boot = Callable[
    [bool], contextlib.AbstractContextManager[flight.BootedFirmware]
]  # given whether the policy flies


def sitl(
    run: Run,
    *,
    px4: str | Path | None = None,
    crazyflie: str | Path | None = None,
    raptor: str | Path | None = None,
    seed: int = 0,
    settings: Table | None = None,
    fault: str | None = None,
    parameters: Mapping[str, float] | None = None,
    watch: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Fly the test flight in the user's own build. The arguments are those of `airschool sitl`."""
    if bool(px4) == bool(crazyflie):
        raise InputError(
            "Give either --px4 or --crazyflie, with the folder of your own build of that firmware."
        )
    if crazyflie and (raptor or fault or parameters):
        raise InputError("--raptor, --fault and --param are for PX4. Leave them out with --crazyflie.")
    if os.name != "posix":
        raise InputError("Firmware is flown on Linux or macOS. On Windows, use WSL.")
    seed = check_seed(seed)
    run.require_unchanged("flown in firmware")
    with cache.in_use():
        if px4:
            setup = px4_setup(run, Path(px4).expanduser(), raptor, fault, parameters or {})
            place, drone = setup.build.folder, _drone(run, settings or {})
            setup = setup._replace(positioning="mocap" if drone.estimator == "mocap" else "gps")
            name, positioning, boot = "px4", setup.positioning, _px4_boot(setup, drone, seed)
        else:
            place = Path(crazyflie or "").expanduser()
            host.library_in(place)
            name, positioning, boot = "crazyflie", "mocap", _crazyflie_boot(run, place, settings or {}, seed)
        records = {}
        for who, by_policy in ("policy", True), ("baseline", False):
            watch(f"Flying {'the policy' if by_policy else "the firmware's own controller"} in {place}…")
            with boot(by_policy) as firmware:
                records[who] = flight.fly(firmware, by_policy)
    result: dict[str, Any] = {
        "firmware": name,
        "raptor": Path(raptor).name if raptor else None,
        "positioning": positioning,
        "seed": seed,
        "settings": {key: str(value) for key, value in {**(settings or {}), **(parameters or {})}.items()},
        "fault": fault and plan.FAULTS[fault],
        "units": scores.FAULT_UNITS if fault else scores.UNITS,
        "iterations": run.progress.iterations,
        "unfinished": run.unfinished,
    }
    if fault:
        return result | {who: scores.score_fault(record) for who, record in records.items()}
    result |= {who: scores.score(record, who == "policy") for who, record in records.items()}
    result["estimator"] = (
        scores.estimator_errors(records["policy"]) if result["policy"]["success_rate"] else None
    )
    run.keep(f"sitl-{'raptor' if raptor else name}", result)
    return result


def _drone(run: Run, settings: Table) -> Drone:
    task = module.drone_task(bundle.job_for(run.controller(), "").step)
    world: Any = run.config.world(settings)
    if isinstance(task, AdaptAny):
        # Its own drone is redesigned for each episode, so the vehicle is given the usual one's conditions.
        return Drone(vehicle=world.drone.vehicle, estimator=world.drone.estimator, delay=world.drone.delay)
    return world.drone


def px4_setup(
    run: Run, place: Path, raptor: str | Path | None, fault: str | None, parameters: Mapping[str, float]
) -> "Setup":
    """Refuses a build that does not hold what is to be flown."""
    if fault and fault not in plan.FAULTS:
        raise unknown("fault", fault, plan.FAULTS)
    for name, value in parameters.items():
        if not re.fullmatch("[A-Z][A-Z0-9_]{0,15}", name) or not _is_number(value):
            raise InputError(
                f"--param needs one of PX4's names and a number, as in MC_ROLL_P=5, not {name}={value}."
            )
    builds, vehicle = px4_build.builds_in(place), _drone(run, {}).vehicle
    if not importlib.util.find_spec("pymavlink"):
        raise InputError("This needs the px4 extra. In a clone: pip install '.[px4]'")
    from airschool.firmware.px4 import Setup

    file = Path(raptor).expanduser() if raptor else None
    file = file / "policy.tar" if file and file.is_dir() else file
    if file and not (file.is_file() and tarfile.is_tarfile(file)):
        raise InputError(
            f"--raptor needs a policy.tar, as `export --format px4-raptor` writes, and {file} is not one."
        )
    if file and vehicle.layout() != QUADROTOR_X:
        raise InputError("mc_raptor flies only a quadrotor in an X, with its rotors in the presets' order.")
    wanted = "raptor/policy.tar" if file else module.fingerprint(run.controller())
    if build := next((each for each in builds if each.holds(wanted)), None):
        return Setup(build, raptor=file, fault=fault, parameters=parameters)
    if file:
        raise InputError(f"No build in {place} has mc_raptor. Build PX4's px4_sitl_raptor, from 1.18 on.")
    held = (
        "another policy" if any(each.holds("airschool policy ") for each in builds) else "no airschool module"
    )
    raise InputError(f"The build in {place} has {held}, and not that of {run.path}. {px4_build.HOW_TO_BUILD}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _px4_boot(setup: "Setup", drone: Drone, seed: int) -> Boot:
    from airschool.firmware import px4

    return lambda by_policy: px4.booted(setup, World(drone, px4.PX4.period, seed), by_policy)


def _crazyflie_boot(run: Run, place: Path, settings: Table, seed: int) -> Boot:
    step, drone = bundle.job_for(run.controller(), "").step, _drone(run, settings)
    starts = app.starts_for(step, boards.boards_for(step))
    files = c_source.source(step, "", False).files | app.app_files(step, starts, "")
    sources = {Path(name).name: text for name, text in files.items() if name.endswith((".c", ".h"))}
    return lambda _: host.booted(place, sources, World(drone, host.Crazyflie.period, seed))
