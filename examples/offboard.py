"""Fly PX4 from another computer, over MAVLink, with an ONNX policy and no JAX.

    airschool train autopilot --vehicle x500 --set task.control=offboard --set task.rate=50
    airschool export runs/autopilot --format onnx --out model
    python examples/offboard.py model/policy.onnx --to 0 1 0

Take off as usual, and switch to Offboard. The policy then flies to `--to`, and holds that place until you
switch back. This never arms the vehicle or changes its mode. It has been flown only in simulation.
"""

import argparse
import math

import numpy as np
import onnxruntime
from pymavlink import mavutil
from pymavlink.dialects.v20 import common as mavlink

from airschool import frames

OFFBOARD = 6  # PX4's main mode
STALE = 200  # ms for which a position may be old
# PX4's z = 0 need not be the ground, where `autopilot` would land. So it is told that it is always high up.
HIGH_UP = np.array([0.0, 0.0, 100.0])


class Policy:
    def __init__(self, file):
        self.session = onnxruntime.InferenceSession(file)
        self.shapes = {port.name: port.shape for port in self.session.get_inputs()}
        about = self.session.get_modelmeta().custom_metadata_map
        self.is_offboard = "body rates" in about.get("command", "")
        self.period = float(about.get("period", "nan"))
        self.reset()

    def reset(self):
        self.memory = np.zeros(self.shapes["memory"], np.float32)

    def act(self, **inputs):
        """The thrust and the three body rates, or None for unusable input. Inputs left out are zero."""
        inputs["memory"] = self.memory
        given = {
            name: np.float32(inputs.get(name, 0.0) + np.zeros(shape)) for name, shape in self.shapes.items()
        }
        command, self.memory, usable = self.session.run(["command", "next_memory", "usable"], given)
        return command if usable.all() else None


def throttle_for(share, thrust_model):
    """The policy gives a share of full force, which goes as the square of the motors' signal."""
    signal = math.sqrt(max(share, 0.0))
    return thrust_model * signal**2 + (1 - thrust_model) * signal


def fly(link, policy, arguments):
    system = link.wait_heartbeat().get_srcSystem()
    periods = {
        mavlink.MAVLINK_MSG_ID_HEARTBEAT: 0.1,
        mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED: policy.period,
        mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: policy.period,
    }
    for message, period in periods.items():
        interval = message, 1e6 * period, 0, 0, 0, 0, 0
        link.mav.command_long_send(system, 1, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0, *interval)
    flying, place, target, heading = False, None, None, 0.0
    while message := link.recv_match(blocking=True, timeout=5):
        kind = message.get_type()
        if kind == "HEARTBEAT" and (message.get_srcSystem(), message.get_srcComponent()) == (system, 1):
            flying = message.custom_mode >> 16 & 0xFF == OFFBOARD
        elif kind == "LOCAL_POSITION_NED":
            place = message
        # With no usable position nothing is sent, and PX4's own failsafe takes over.
        elif kind == "ATTITUDE_QUATERNION" and place and message.time_boot_ms - place.time_boot_ms < STALE:
            position = frames.from_ned([place.x, place.y, place.z])
            w, x, y, z = quaternion = frames.quaternion_from_ned(
                [message.q1, message.q2, message.q3, message.q4]
            )
            if not flying or target is None:
                policy.reset()
                target = position + frames.from_ned(arguments.to)
                heading = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
            command = policy.act(
                position=HIGH_UP,
                quaternion=quaternion,
                velocity=frames.from_ned([place.vx, place.vy, place.vz]),
                body_rate=frames.from_ned([message.rollspeed, message.pitchspeed, message.yawspeed]),
                target=HIGH_UP + target - position,
                target_heading=heading,
            )
            if command is not None:
                link.mav.set_attitude_target_send(
                    message.time_boot_ms,
                    system,
                    1,
                    mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE,
                    [1, 0, 0, 0],
                    *frames.to_ned(command[1:]),
                    throttle_for(command[0], arguments.thrust_model),
                )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("policy", help="policy.onnx, of a run with task.control=offboard")
    parser.add_argument(
        "--link", default="udpin:127.0.0.1:14540", help="in pymavlink's form, or a serial port"
    )
    parser.add_argument("--baud", type=int, default=921600)
    parser.add_argument("--thrust-model", type=float, default=0.0, help="PX4's THR_MDL_FAC")
    parser.add_argument("--to", type=float, nargs=3, default=[0, 0, 0], help="metres north, east and down")
    arguments = parser.parse_args()
    policy = Policy(arguments.policy)
    # Four motor commands would pass for a thrust and three rates, and tumble the vehicle.
    if not policy.is_offboard:
        parser.error("this policy gives no thrust and body rates. Train it with --set task.control=offboard.")
    fly(mavutil.mavlink_connection(arguments.link, arguments.baud), policy, arguments)
    print("PX4 has been silent for 5 s.")


if __name__ == "__main__":
    main()
