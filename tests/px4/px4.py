"""A stand-in for PX4's program: its two links, with a crude estimator and controller."""

import contextlib
import os
import re
import socket
from pathlib import Path

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from scipy.spatial.transform import Rotation

PERIOD, DOWN = 0.0025, np.array([0, 0, 9.81])
scripts = "".join(file.read_text() for file in Path("etc/init.d-posix").rglob("*") if file.is_file())
parameter = {name: float(value) for name, value in re.findall(r"param set (\w+) (\S+)", scripts)}
if "give-up" in scripts:
    raise SystemExit("ERROR [px4] no luck")
link = socket.create_connection(("127.0.0.1", int(re.search(r"start -t 127.0.0.1 (\d+)", scripts)[1])))
link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
terminal = os.open(re.search(r"mavlink start -d (\S+)", scripts)[1], os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
if "MISSPELT" in parameter:
    print("ERROR [param] Parameter MISSPELT not found.")
print("INFO  [airschool] mode_id: 23", flush=True)
simulator, station = mavlink.MAVLink(None, 1, 1), mavlink.MAVLink(None, 1, 1)
rotors = np.array([[parameter[f"CA_ROTOR{n}_{key}"] for key in ("PY", "PX", "KM")] for n in range(4)])
mixer = np.sign(rotors) * [-1, 1, 1]
position, velocity, target, attitude = np.zeros(3), np.zeros(3), np.zeros(3), Rotation.identity()
mode, armed = 0, False


def obey():
    global mode, armed, target
    with contextlib.suppress(BlockingIOError):
        for order in station.parse_buffer(os.read(terminal, 65536)) or ():
            if order.get_type() == "SET_POSITION_TARGET_LOCAL_NED":
                target = np.array([order.x, order.y, order.z])
            elif order.command == mavlink.MAV_CMD_DO_SET_MODE:
                mode = int(order.param2) << 16 | int(order.param3) << 24
            else:
                armed = armed or order.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM


def report(milliseconds, rates):
    x, y, z, w = attitude.as_quat()
    messages = (
        mavlink.MAVLink_heartbeat_message(2, 12, 1, mode, 4, 3),
        mavlink.MAVLink_local_position_ned_message(milliseconds, *position, *velocity),
        mavlink.MAVLink_attitude_quaternion_message(milliseconds, w, x, y, z, *rates),
    )
    os.write(terminal, b"".join(message.pack(station) for message in messages))


while received := link.recv(65536):
    for message in simulator.parse_buffer(received) or ():
        if message.get_type() == "VISION_POSITION_ESTIMATE":
            surprise = [message.x, message.y, message.z] - position
            position, velocity = position + 0.3 * surprise, velocity + surprise
            attitude = Rotation.from_euler("ZYX", [message.yaw, message.pitch, message.roll])
            continue
        rates = np.array([message.xgyro, message.ygyro, message.zgyro])
        velocity = velocity + (attitude.apply([message.xacc, message.yacc, message.zacc]) + DOWN) * PERIOD
        position = position + velocity * PERIOD
        wanted = 4 * (target - position) - 3 * velocity
        tilt = np.array([wanted[1], -wanted[0], 0]) / 9.81 - attitude.as_rotvec()
        motors = parameter["MPC_THR_HOVER"] * (1 - wanted[2] / 20) + mixer @ (0.25 * tilt - 0.06 * rates)
        if message.time_usec % 10000 == 0:
            obey()
            report(message.time_usec // 1000, rates)
        controls = [*motors * armed] + [0] * 12
        answer = mavlink.MAVLink_hil_actuator_controls_message(message.time_usec, controls, 128 * armed, 1)
        link.sendall(answer.pack(simulator))
