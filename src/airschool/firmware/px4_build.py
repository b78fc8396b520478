"""The user's own build of PX4: finding it, and running it with no port open to the network."""

import contextlib
import ipaddress
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from airschool.core.errors import AirschoolError, InputError

AIRFRAME = 22999  # in the range that PX4 keeps for its users
SCRIPTS = "etc/init.d-posix"
HOW_TO_BUILD = "Run `airschool export RUN --format px4 --out MODULE`, and build as its README.md says."
# Ends the whole group when PX4 does, or when the pipe closes, as it will even if we are killed.
WATCHDOG = '("$@"; kill -9 0) & read line; kill -9 0'


class Build(NamedTuple):
    folder: Path

    def holds(self, text: str) -> bool:
        return text.encode() in (self.folder / "bin/px4").read_bytes()


def builds_in(place: Path) -> list[Build]:
    """`place` is a clone of PX4, or one of its build folders. The newest comes first."""
    if not place.is_dir():
        raise InputError(
            f"There is no folder {place}. --px4 needs your own clone of PX4-Autopilot, built for SITL."
        )
    folders = [
        folder.resolve()
        for folder in (place, *place.glob("build/px4_sitl*"))
        if os.access(folder / "bin/px4", os.X_OK) and (folder / SCRIPTS / "rcS").is_file()
    ]
    if not folders:
        raise InputError(
            f"{place} has no build of PX4 for SITL, such as build/px4_sitl_default/bin/px4. {HOW_TO_BUILD}"
        )
    return [*map(Build, sorted(folders, key=lambda folder: -(folder / "bin/px4").stat().st_mtime))]


class Running(NamedTuple):
    process: subprocess.Popen[bytes]
    log: Path

    def said(self) -> str:
        return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", self.log.read_text(errors="replace"))

    def last_words(self) -> str:
        return "\n".join(["PX4 said:", *self.said().splitlines()[-12:]])

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            raise AirschoolError(f"PX4 has stopped. {self.last_words()}")

    def require_loopback(self) -> None:
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                for link in child.net_connections("inet"):
                    if link.laddr and not ipaddress.ip_address(link.laddr.ip).is_loopback:
                        raise AirschoolError(
                            f"PX4 opened the port {link.laddr.port} on {link.laddr.ip}, which other "
                            "computers could reach, so it was stopped. Take that out of its start-up scripts."
                        )


@contextlib.contextmanager
def running(
    build: Build, home: Path, port: int, parameters: Mapping[str, float], commands: Sequence[Sequence[str]]
) -> Iterator[Running]:
    """PX4 in the scratch folder `home`, which connects to `port` and then runs `commands`.

    It has its own start-up, but for the two scripts that open links. MAVLink's UDP ports always listen on
    every interface, so `commands` must start MAVLink on a terminal instead.
    """
    shutil.copytree(build.folder / "etc", home / "etc")
    airframe = [
        ". ${R}etc/init.d/rc.mc_defaults",
        "alias uxrce_dds_client=true",
        *(shlex.join(["param", "set", name, f"{value:g}"]) for name, value in parameters.items()),
    ]
    scripts = {
        f"airframes/{AIRFRAME}_airschool": airframe,
        "px4-rc.simulator": [f"simulator_mavlink start -t 127.0.0.1 {port}"],
        # All that would come after this is the logger.
        "px4-rc.mavlink": [*map(shlex.join, commands), "mavlink boot_complete", "exit 0"],
    }
    for name, lines in scripts.items():
        (home / SCRIPTS / name).write_text("\n".join([*lines, ""]))
    instance = secrets.choice([each for each in range(20, 250) if not any(map(Path.exists, _left_by(each)))])
    command = [
        str(build.folder / "bin/px4"),
        "-d",
        "-i",
        str(instance),
        "-s",
        f"{SCRIPTS}/rcS",
        "-w",
        str(home),
    ]
    # The user's own PX4_ variables could name another simulator, or a network.
    environment = {"PATH": f"{home / SCRIPTS}:{os.defpath}", "PX4_SYS_AUTOSTART": str(AIRFRAME)}
    with (home / "px4.log").open("wb") as log:
        process = subprocess.Popen(
            ["sh", "-c", WATCHDOG, "sh", *command],
            cwd=home,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield Running(process, home / "px4.log")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        for file in _left_by(instance):
            file.unlink(missing_ok=True)


def _left_by(instance: int) -> tuple[Path, Path]:
    """PX4 has these two places built in."""
    return Path(f"/tmp/px4_lock-{instance}"), Path(f"/tmp/px4-sock-{instance}")
