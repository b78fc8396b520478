"""The Crazyflie app on this computer, with the firmware's own Kalman filter, PID and power distribution.

Those come from the library that the firmware's `make bindings_python` builds.
"""

import contextlib
import ctypes
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.core.vector import Vector
from airschool.export import compiled
from airschool.export.c_source import templates
from airschool.firmware.flight import SETPOINT_RATE, BootedFirmware
from airschool.firmware.plan import Setpoint
from airschool.firmware.world import Moment, World
from airschool.vehicles.handling import speeds_for

HEADERS = """build/include/generated src/config src/modules/interface src/modules/interface/controller
    src/modules/interface/kalman_core src/modules/interface/outlierfilter src/hal/interface
    src/utils/interface src/utils/interface/lighthouse src/drivers/interface src/platform/interface
    vendor/CMSIS/CMSIS/DSP/Include vendor/CMSIS/CMSIS/Core/Include""".split()  # noqa: SIM905
OPTIONS = (
    "-O2",
    "-shared",
    "-fPIC",
    "-DUNIT_TEST_MODE",
    "-DCONFIG_CONTROLLER_OOT",
    "-DCONFIG_APP_ENABLE",
    "-w",
)
MOCAP_RATE, WARM_UP = 100.0, 3.0  # Hz and s
FORCES = np.linspace(0.0, 0.3, 601)  # N, beyond any Crazyflie's motor


def library_in(place: Path) -> Path:
    if not (place / "src/modules/interface").is_dir():
        raise InputError(
            f"{place} is not a clone of crazyflie-firmware. --crazyflie needs release 2025.12 or later."
        )
    found = [*place.glob("build/**/_cffirmware*.so"), *place.glob("_cffirmware*.so")]
    if not found or not (place / "build/include/generated/autoconf.h").is_file():
        raise InputError(
            f"{place} has no build for this computer. Configure it for your board, and build its Python "
            "bindings, as its docs/building-and-flashing/build.md says. That makes build/_cffirmware*.so."
        )
    return max(found, key=lambda file: file.stat().st_mtime)


@contextlib.contextmanager
def booted(place: Path, app: Mapping[str, str], world: World) -> Iterator["Crazyflie"]:
    """`app` is the export's sources. The firmware's state is static, so each boot has a copy of it."""
    library = library_in(place)
    if not (compiler := compiled.host_compiler()):
        raise InputError("--crazyflie needs a C compiler for the app. Install one, or name it in CC.")
    shims = dict.fromkeys(("FreeRTOS.h", "task.h"), "")
    files = {**app, **shims, "host.c": templates.get_template("crazyflie/host.c").render()}
    includes = [f"-I{place.resolve() / folder}" for folder in HEADERS]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        firmware = shutil.copy(library, Path(scratch, "firmware.so"))
        sources = "host.c", "policy.c", "self_test.c", str(firmware)
        command = [*compiler, *OPTIONS, "-I.", *includes, *sources, "-lm", "-o", "host.so"]
        compiled.run_compiler(command, files, Path(scratch))
        yield Crazyflie(ctypes.CDLL(str(Path(scratch, "host.so"))), world)


class Crazyflie(BootedFirmware):
    period = 0.001

    def __init__(self, host: ctypes.CDLL, world: World) -> None:
        self.world, self.places, self.attitudes, self._host = world, [], [], host
        self._forces, self._estimate = np.zeros(4, np.float32), np.zeros(13, np.float32)
        # The firmware commands forces, which its battery compensation is taken to deliver.
        at_rest = float(world.vehicle.thrust_curve[0])
        self._speeds = np.minimum(
            speeds_for(world.vehicle, Vector(*[np.maximum(FORCES, at_rest)] * 4))[0], 1.0
        )
        host.host_boot()

    def step(self, now: Moment) -> Float[np.ndarray, "4"]:
        pose = (
            np.concatenate(self.world.captured(), dtype=np.float32).ctypes
            if self.world.is_due(MOCAP_RATE)
            else None
        )
        inertial = np.concatenate([now.gyro, now.accelerometer], dtype=np.float32)
        self._host.host_tick(inertial.ctypes, pose, self._forces.ctypes, self._estimate.ctypes)
        if self.world.is_due(SETPOINT_RATE):
            self.places.append([now.time, *self._estimate[:6]])
            self.attitudes.append([now.time, *self._estimate[6:]])
        return np.interp(self._forces, FORCES, self._speeds)

    def is_ready(self, now: Moment) -> bool:
        return now.time >= WARM_UP

    def order(self, setpoint: Setpoint, part: str, by_policy: bool) -> None:
        is_down = part == "landing" and setpoint.position[2] < -0.3
        self._host.host_order(np.array(setpoint, np.float32).ctypes, not is_down, by_policy)

    def mode(self) -> str:
        return "policy" if self._host.host_policy_is_flying() else "PID"
