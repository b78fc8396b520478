"""PX4 in lockstep: its simulator link, and the link on which a ground station commands it."""

import contextlib
import os
import re
import select
import shutil
import socket
import tempfile
import time
import tty
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from pymavlink.dialects.v20 import common as mavlink

from airschool import frames
from airschool.core.errors import AirschoolError, InputError
from airschool.export.formats.px4.module import rotors_of
from airschool.firmware import plan, px4_build, px4_sensors
from airschool.firmware.flight import BootedFirmware
from airschool.firmware.plan import Setpoint
from airschool.firmware.px4_build import Build, Running
from airschool.firmware.world import Moment, World
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor

GYRO_RATE = 400  # Hz
CONNECTING, ANSWERING, MOST_MISSED = 30.0, 0.25, 60  # s and s of real time, and answers in a row
WARM_UP, REPEAT = 12.0, 0.5  # s of simulated time: before arming, and between tries of a command
STREAMS = {"LOCAL_POSITION_NED": 100, "ATTITUDE_QUATERNION": 100, "HEARTBEAT": 20}  # Hz
# By PX4's main mode and its sub-mode.
MODES = {
    (2, 0): "Altitude",
    (3, 0): "Position",
    (4, 3): "Hold",
    (4, 5): "Return",
    (4, 6): "Land",
    (6, 0): "Offboard",
}
MODES |= {(4, 11): "policy", (4, 20): "Descend", (10, 0): "Termination"}
NUMBERS = {name: numbers for numbers, name in MODES.items()}


class Setup(NamedTuple):
    build: Build
    positioning: str = "gps"
    raptor: Path | None = None  # a file for `mc_raptor` to fly, in place of our module
    fault: str | None = None
    parameters: Mapping[str, float] = {}


def parameters_for(vehicle: Multirotor, setup: Setup) -> dict[str, float]:
    """An airframe with PX4's stock gains, and no radio."""
    parameters: dict[str, float] = {"CA_AIRFRAME": 0, "CA_ROTOR_COUNT": vehicle.rotors}
    for motor, place in enumerate(_motor_order(vehicle)):
        rotor = rotors_of(vehicle)[place]
        parameters |= {
            f"CA_ROTOR{motor}_PX": rotor.forward,
            f"CA_ROTOR{motor}_PY": rotor.right,
            f"CA_ROTOR{motor}_KM": 0.05 if rotor.anticlockwise else -0.05,
            f"PWM_MAIN_FUNC{motor + 1}": 101 + motor,
        }
    hover, model = float(Handling.of(vehicle).hover_speeds.mean()), setup.parameters.get("THR_MDL_FAC", 0.0)
    parameters |= {
        "MPC_THR_HOVER": hover * (model * hover + 1 - model),
        "IMU_GYRO_RATEMAX": GYRO_RATE,
        "IMU_INTEG_RATE": GYRO_RATE,
        "COM_RC_IN_MODE": 4,
        "MC_RAPTOR_ENABLE": 0,
    }
    return parameters | px4_sensors.PARAMETERS[setup.positioning] | dict(setup.parameters)


def _motor_order(vehicle: Multirotor) -> list[int]:
    """A quadrotor gets PX4's usual order, which `mc_raptor` assumes."""
    return [*frames.MOTOR_ORDERS["px4"]] if vehicle.rotors == 4 else [*range(vehicle.rotors)]


@contextlib.contextmanager
def booted(setup: Setup, world: World, by_policy: bool) -> Iterator["PX4"]:
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        ours, theirs = os.openpty()
        for end in ours, theirs:
            stack.callback(os.close, end)
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        device = ["-d", os.ttyname(theirs)]
        commands = [["mavlink", "start", *device, "-b", "3000000", "-r", "300000", "-m", "minimal"]]
        commands += [
            ["mavlink", "stream", *device, "-s", name, "-r", str(rate)] for name, rate in STREAMS.items()
        ]
        if by_policy:
            commands.append(["mc_raptor" if setup.raptor else "airschool", "start"])
        if setup.raptor:
            (home / "raptor").mkdir()
            shutil.copyfile(setup.raptor, home / "raptor/policy.tar")
        parameters, port = parameters_for(world.vehicle, setup), server.getsockname()[1]
        running = stack.enter_context(px4_build.running(setup.build, home, port, parameters, commands))
        link = stack.enter_context(_accepted(server, running))
        yield PX4(setup, world, running, link, ours, by_policy)


def _accepted(server: socket.socket, running: Running) -> socket.socket:
    deadline = time.monotonic() + CONNECTING
    while not select.select([server], [], [], 0.05)[0]:
        running.require_alive()
        if time.monotonic() > deadline:
            raise AirschoolError(f"PX4 did not connect to the simulator. {running.last_words()}")
    link = server.accept()[0]
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


class PX4(BootedFirmware):
    period = 1 / GYRO_RATE

    def __init__(
        self,
        setup: Setup,
        world: World,
        running: Running,
        link: socket.socket,
        terminal: int,
        by_policy: bool,
    ) -> None:
        self.world, self.places, self.attitudes = world, [], []
        self._setup, self._running, self._link, self._terminal = setup, running, link, terminal
        self._sensors = px4_sensors.Sensors(world, setup.positioning)
        self._simulator, self._station = (mavlink.MAVLink(None, 255, 190) for _ in range(2))
        self._simulator.robust_parsing = self._station.robust_parsing = True
        self._motors, self._rotors = np.zeros(world.vehicle.rotors), np.argsort(_motor_order(world.vehicle))
        self._time = self._next_command = 0.0
        self._missed, self._system, self._mode = 0, 0, "starting"
        self._armed = self._answering = self._by_array = self._failed = False
        self._registered = not by_policy
        self.overhear: Callable[[bytes], object] = lambda _: None  # gets what PX4 tells its ground station

    # The simulator link.

    def step(self, now: Moment) -> Float[np.ndarray, " rotors"]:
        self._time = now.time
        if self.world.is_due(1.0):
            self._running.require_alive()
            self._running.require_loopback()
        try:
            self._link.sendall(b"".join(each.pack(self._simulator) for each in self._sensors.messages(now)))
            answered = self._await_motors()
        except OSError:
            raise AirschoolError(f"PX4 closed the simulator's link. {self.messages()}") from None
        self._missed = 0 if answered else self._missed + self._answering
        if self._missed > MOST_MISSED:
            raise AirschoolError(f"PX4 no longer commands its motors. {self.messages()}")
        self._listen()
        return self._motors

    def _await_motors(self) -> bool:
        """While PX4 boots it gives no answer, and it needs its clock to run."""
        while select.select([self._link], [], [], ANSWERING if self._answering else 0.002)[0]:
            if not (received := self._link.recv(65536)):
                raise ConnectionError
            messages = self._simulator.parse_buffer(received) or ()
            if answers := [each for each in messages if each.get_type() == "HIL_ACTUATOR_CONTROLS"]:
                self._answering, self._armed = (
                    True,
                    bool(answers[-1].mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED),
                )
                self._motors = np.nan_to_num(answers[-1].controls).clip(0, 1)[self._rotors]
                # An answer to an earlier sample, which two publishers can leave at a hand-over, is passed by.
                if answers[-1].time_usec * 1e-6 > self._time - self.period / 2 or not self._armed:
                    return True
        return False

    # The ground station's link.

    def _listen(self) -> None:
        with contextlib.suppress(BlockingIOError):
            received = os.read(self._terminal, 65536)
            for message in self._station.parse_buffer(received) or ():
                self._heard(message)
            self.overhear(received)

    def say(self, packets: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._terminal, packets)

    def _heard(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            numbers = message.custom_mode >> 16 & 0xFF, message.custom_mode >> 24
            self._system, self._mode = message.get_srcSystem(), MODES.get(numbers, f"mode {numbers}")
        elif kind == "LOCAL_POSITION_NED":
            vectors = frames.from_ned(
                [[message.x, message.y, message.z], [message.vx, message.vy, message.vz]]
            )
            self.places.append([message.time_boot_ms / 1000, *vectors.ravel()])
        elif kind == "ATTITUDE_QUATERNION":
            quaternion = frames.quaternion_from_ned([message.q1, message.q2, message.q3, message.q4])
            rates = frames.from_ned([message.rollspeed, message.pitchspeed, message.yawspeed])
            self.attitudes.append([message.time_boot_ms / 1000, *quaternion, *rates])

    def is_ready(self, now: Moment) -> bool:
        if self._armed or now.time < WARM_UP or not self.places or not self.world.is_due(10.0):
            return self._armed
        said = self._running.said()
        for name in self._setup.parameters:
            if f"Parameter {name} not found" in said:
                raise InputError(f"This PX4 has no parameter {name}. Correct --param.")
        if not self._registered:
            self._registered, self._by_array = "mode_id: " in said, "DEBUG_FLOAT_ARRAY" in said
            if re.search(r"ERROR \[(mc_raptor|airschool)\]", said) and not self._registered:
                raise AirschoolError(f"The policy did not start in PX4. {self.messages()}")
            return False
        self._aim(Setpoint(np.array(self.places[-1][1:4])))
        if self._mode == "Offboard":
            self._command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)
        self.choose("Offboard")
        return False

    def order(self, setpoint: Setpoint, part: str, by_policy: bool) -> None:
        fault = self._setup.fault
        if fault and part == "step" and not self._failed:
            self._failed, self._sensors.lost = True, fault == "positioning"
            self._sensors.shift = plan.JUMP * (fault == "jump")
        if not self._failed:
            self._last_setpoint = setpoint
            self.choose("policy" if by_policy else "Land" if part == "landing" else "Offboard")
            self._aim(setpoint)
        elif fault == "positioning":
            self._aim(self._last_setpoint)
        elif fault == "nan":
            self._aim(Setpoint(*(vector + np.array([np.nan, 0, 0]) for vector in self._last_setpoint)))

    def mode(self) -> str:
        return self._mode if self._armed else "disarmed"

    def messages(self) -> str:
        return self._running.last_words()

    def _aim(self, setpoint: Setpoint) -> None:
        values = frames.to_ned(setpoint).ravel()
        messages = [
            mavlink.MAVLink_set_position_target_local_ned_message(
                0, self._system, 1, mavlink.MAV_FRAME_LOCAL_NED, 0, *values, 0.0, 0.0
            )
        ]
        if self._by_array:
            messages.append(
                mavlink.MAVLink_debug_float_array_message(0, b"airschool", 0, [*values[:6]] + [0] * 52)
            )
        self.say(b"".join(message.pack(self._station) for message in messages))

    def choose(self, mode: str) -> None:
        if self._mode != mode:
            self._command(mavlink.MAV_CMD_DO_SET_MODE, 1, *NUMBERS[mode])

    def _command(self, number: int, *values: float) -> None:
        if self._time >= self._next_command:
            self._next_command = self._time + REPEAT
            padded = [*values, *[0.0] * 7][:7]
            self.say(
                mavlink.MAVLink_command_long_message(self._system, 1, number, 0, *padded).pack(self._station)
            )
