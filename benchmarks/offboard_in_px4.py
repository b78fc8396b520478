"""Fly examples/offboard.py, as a process of its own and in real time, against your own build of PX4."""

import argparse
import contextlib
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from airschool.config.resolving import resolve
from airschool.firmware import flight, plan, px4, px4_build
from airschool.firmware.world import World

EXAMPLE = Path(__file__).parents[1] / "examples/offboard.py"
HOLDING, FLYING, LAST = 8.0, 12.0, 4.0  # s


def relay(firmware, link, address, mode, seconds):
    """Passes the ground station's link on over loopback. Returns the vehicle's moments."""
    moments, started = [firmware.world.ago(0.0)], time.monotonic()
    firmware.overhear = lambda received: link.sendto(received, address)
    for step in range(round(seconds / firmware.period)):
        firmware.choose(mode)
        with contextlib.suppress(BlockingIOError, ConnectionRefusedError):
            firmware.say(link.recv(65536))
        moments.append(firmware.world.step(firmware.step(moments[-1])))
        time.sleep(max(started + step * firmware.period - time.monotonic(), 0.0))
    return moments


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", help="policy.onnx, of an offboard run for the x500")
    parser.add_argument("px4", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    world = World(resolve("autopilot", vehicle="x500").task.drone, px4.PX4.period, arguments.seed)
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        address = free.getsockname()
    command = [
        sys.executable,
        EXAMPLE,
        arguments.policy,
        "--to",
        "1",
        "0",
        "0",
        "--link",
        "udpin:{}:{}".format(*address),
    ]
    with (
        px4.booted(px4.Setup(px4_build.builds_in(arguments.px4)[0]), world, by_policy=False) as firmware,
        socket.socket(type=socket.SOCK_DGRAM) as link,
    ):
        link.bind(("127.0.0.1", 0))
        link.setblocking(False)
        flight.fly(firmware, False, plan.BEGINS["hand-over"])
        with subprocess.Popen(command) as example:
            try:
                relay(firmware, link, address, "Hold", HOLDING)
                target = np.array(firmware.places[-1][1:4]) + np.array([1.0, 0.0, 0.0])
                moments = relay(firmware, link, address, "Offboard", FLYING)
            finally:
                example.terminate()
        places = np.array(firmware.places)
        errors = places[places[:, 0] > places[-1, 0] - LAST, 1:4] - target
        rates = np.array([moment.body_rate[:2] for moment in moments[-round(LAST / firmware.period) :]])
        error, rocking = (np.sqrt((each**2).sum(axis=1).mean()) for each in (errors, rates))
        print(
            f"In {firmware.mode()}, after a step of 1 m: {error:.3f} m off, rocking at {rocking:.3f} rad/s."
        )


if __name__ == "__main__":
    main()
