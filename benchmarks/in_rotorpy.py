"""Check the physics against RotorPy, then fly a trained pilot there with its aerodynamics on."""

import tempfile
from pathlib import Path

import jax
import numpy as np
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

import airschool
from airschool.core.vector import ZERO, Vector
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import MultirotorState

TOP_SPEED = quad_params["rotor_speed_max"]
OURS_FOR_THEIRS = [3, 0, 1, 2]  # RotorPy starts at the front left rotor
HOVER = np.sqrt(quad_params["mass"] * 9.81 / 4 / quad_params["k_eta"]) / TOP_SPEED


def vehicle_file():
    """RotorPy's constants, with no drag: the policy meets its aerodynamics unprepared."""
    rotors = zip(quad_params["rotor_pos"].values(), quad_params["rotor_directions"], strict=True)
    tables = [
        f'[[rotor]]\nposition = {place.tolist()}\nspin = "{"cw" if way > 0 else "ccw"}"'
        for place, way in rotors
    ]
    return "\n".join(
        [
            f"mass = {quad_params['mass']}",
            f"inertia = {[quad_params[name] for name in ('Ixx', 'Iyy', 'Izz')]}",
            f"[motor]\nthrust = [0, 0, {quad_params['k_eta'] * TOP_SPEED**2}]",
            f"torque_per_thrust = {quad_params['k_m'] / quad_params['k_eta']}",
            f"lag = {[quad_params['tau_m']] * 2}",
            *tables[1:],
            tables[0],
        ]
    )


def their_state(**changes):
    at_rest = {name: np.zeros(3) for name in ("x", "v", "w", "wind")}
    return at_rest | {"q": np.array([0.0, 0, 0, 1]), "rotor_speeds": np.full(4, HOVER * TOP_SPEED)} | changes


def their_step(simulator, state, motors):
    return simulator.step(state, {"cmd_motor_speeds": np.float64(motors)[OURS_FOR_THEIRS] * TOP_SPEED}, 0.01)


def compare_physics(vehicle):
    commands = HOVER + np.random.default_rng(0).uniform(-0.05, 0.05, (200, 4))
    simulator, state = Multirotor(quad_params, aero=False), their_state()
    for command in commands:
        state = their_step(simulator, state, command)
    print(f"Two seconds of random commands end {np.linalg.norm(state['x']):.1f} m from the start.")
    vehicle = vehicle.replace(gravity=9.81)
    for substeps in (1, 2, 4, 8, 16):

        def step(ours, command, duration=0.01 / substeps):
            return vehicle.step(ours, Vector(*command), ZERO, duration), None

        start = MultirotorState(Body(), Vector(*[HOVER] * 4))
        ours, _ = jax.lax.scan(step, start, np.repeat(commands, substeps, axis=0))
        gap = np.linalg.norm(ours.body.position.array() - state["x"])
        print(f"  step {10 / substeps:g} ms: the two differ by {gap * 1000:.1f} mm")


def final_error(pilot, generator):
    bearing, tilt, heading = generator.uniform([-np.pi, 0, -np.pi], [np.pi, np.pi / 2, np.pi])
    attitude = Rotation.from_euler("ZXZ", [bearing, tilt, heading])
    position, velocity, rate = generator.uniform(-1, 1, (3, 3))
    simulator, state = (
        Multirotor(quad_params, aero=True),
        their_state(x=position, v=velocity, w=rate, q=attitude.as_quat()),
    )
    pilot.reset()
    errors = []
    for _ in range(500):
        quaternion = np.roll(state["q"], 1)
        motors = pilot.act(
            position=state["x"],
            quaternion=quaternion,
            velocity=state["v"],
            body_rate=state["w"],
            target=np.zeros(3),
        )
        state = their_step(simulator, state, motors)
        errors.append(np.linalg.norm(state["x"]))
    return errors[-1], max(errors[-100:]) <= 0.05 and max(errors) < 4


def main():
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "rotorpy.toml")
        file.write_text(vehicle_file())
        runs = [
            airschool.train("hover", vehicle=file, seed=seed, out=Path(scratch, str(seed)))
            for seed in range(3)
        ]
        compare_physics(runs[0].config.task.vehicle)
        for run in runs:
            pilot, generator = run.pilot(), np.random.default_rng(1)
            errors, successes = zip(*(final_error(pilot, generator) for _ in range(20)), strict=True)
            print(
                f"Seed {run.config.seed}: {sum(successes)} of 20 hold 5 cm; "
                f"median final error {np.median(errors) * 100:.2f} cm"
            )


if __name__ == "__main__":
    main()
