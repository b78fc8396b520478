"""Fly `adapt-any` runs inside l2f beside RAPTOR, on the same 1,024 flights. Needs `make peers`.

Vehicles are drawn here from RAPTOR's published training distribution, because the l2f package has
its own sampler compiled out. Nothing of airschool's physics or vehicle ranges is used.
"""

import argparse
import json
from collections import deque

import l2f
import numpy as np
from foundation_policy import Raptor
from scipy.spatial.transform import Rotation

import airschool

FLIGHTS, PERIOD = 1024, 0.01
ESTIMATED = [0, 1, 2, 12, 13, 14]  # position and velocity, in l2f's observation
vector, device = l2f.vector1024, l2f.Device()


def crazyflie():
    """l2f's own vehicle. Its JSON keeps six decimals, so the inertia comes from the inverse."""
    environment, parameters, rng = l2f.Environment(), l2f.Parameters(), l2f.Rng()
    l2f.initialize_rng(device, rng, 0)
    l2f.initialize_environment(device, environment)
    l2f.sample_initial_parameters(device, environment, parameters, rng)
    table = json.loads(l2f.parameters_to_json(device, environment, parameters))
    table["dynamics"]["J"] = np.linalg.inv(table["dynamics"]["J_inv"]).tolist()
    return table


def random_vehicle(table, generator, force, near):
    """`near` starts within 0.5 m; otherwise within RAPTOR's ten arm lengths."""
    table = json.loads(json.dumps(table))
    dynamics = table["dynamics"]
    mass, thrust_to_weight = generator.uniform(0.02 ** (1 / 3), 5 ** (1 / 3)) ** 3, generator.uniform(1.5, 5)
    stretch = generator.normal(-0.1, 0.1)
    scale = (mass / dynamics["mass"]) ** (1 / 3) * (1 + stretch if stretch > 0 else 1 / (1 - stretch))
    full, arm = thrust_to_weight * mass * 9.81 / 4, 0.028 * 2**0.5 * scale
    curves, inertia = np.array(dynamics["rotor_thrust_coefficients"]), np.array(dynamics["J"])
    inertia *= arm * full / generator.uniform(40, 1200) / inertia[0, 0]
    dynamics |= {
        "mass": mass,
        "rotor_positions": (np.array(dynamics["rotor_positions"]) * scale).tolist(),
        "rotor_thrust_coefficients": (curves * full / curves[0].sum()).tolist(),
        "rotor_torque_constants": [generator.uniform(0.005, 0.05)] * 4,
        "rotor_time_constants_rising": [generator.uniform(0.03, 0.1)] * 4,
        "rotor_time_constants_falling": [generator.uniform(0.03, 0.3)] * 4,
        "J": inertia.tolist(),
        "J_inv": np.linalg.inv(inertia).tolist(),
    }
    spread = generator.uniform(0, 0.3 * (thrust_to_weight - 1)) * thrust_to_weight * mass / 3
    table["disturbances"]["random_force"]["std"] = spread * force
    table["mdp"]["init"]["max_position"] = 0.5 if near else 10 * arm
    return table


def still(time):
    return np.zeros(3), np.zeros(3)


def figure_eight(lap):
    amplitude, frequency = np.array([1.0, 0.5, 0.0]), np.array([1, 2, 0]) * 2 * np.pi / lap
    return lambda time: (
        amplitude * np.sin(frequency * time),
        amplitude * frequency * np.cos(frequency * time),
    )


def raptor():
    policy = Raptor()
    policy.reset()

    def act(seen, target, target_velocity):
        seen = seen[:, :22].copy()
        seen[:, :3] -= target
        seen[:, 12:15] -= target_velocity
        return policy.evaluate_step(seen)

    return act


def ours(run):
    pilot = run.pilot()

    def act(seen, target, target_velocity):
        quaternion = Rotation.from_matrix(seen[:, 3:12].reshape(-1, 3, 3)).as_quat(scalar_first=True)
        state = {"position": seen[:, :3], "velocity": seen[:, 12:15], "body_rate": seen[:, 15:18]}
        wanted = {"target": target, "target_velocity": target_velocity, "target_heading": 0}
        return 2 * pilot.act(**state, **wanted, quaternion=quaternion) - 1

    return act


def fly(act, tables, path, seconds, delay, seed):
    """The true distance to the target, by step and flight. Position and velocity arrive `delay` late."""
    rng, environments, parameters = vector.VectorRng(), vector.VectorEnvironment(), vector.VectorParameters()
    states = [vector.VectorState(), vector.VectorState()]
    vector.initialize_rng(device, rng, seed * FLIGHTS)
    vector.initialize_environment(device, environments)
    loaded = [l2f.Parameters() for _ in tables]
    for table, each in zip(tables, loaded, strict=True):
        l2f.parameters_from_json(device, l2f.Environment(), json.dumps(table), each)
    parameters.parameters = loaded
    vector.sample_initial_state(device, environments, parameters, states[0], rng)
    seen, errors = np.zeros((FLIGHTS, environments.OBSERVATION_DIM), np.float32), []
    estimates = deque(maxlen=round(delay / PERIOD) + 1)
    for step in range(round(seconds / PERIOD)):
        vector.observe(device, environments, parameters, states[0], seen, rng)
        target, target_velocity = path(step * PERIOD)
        errors.append(np.linalg.norm(seen[:, :3] - target, axis=1))
        estimates.append(seen[:, ESTIMATED])
        seen[:, ESTIMATED] = estimates[0]
        action = np.ascontiguousarray(act(seen, target, target_velocity).clip(-1, 1), np.float32)
        vector.step(device, environments, parameters, states[0], action, states[1], rng)
        states.reverse()
    return np.array(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    runs, generator, base = (
        [*map(airschool.load, arguments.runs)],
        np.random.default_rng(arguments.seed),
        crazyflie(),
    )

    def fleet(force, near):
        return [random_vehicle(base, generator, force, near) for _ in range(FLIGHTS)]

    # Vehicles, path, length, the seconds at the end that are scored, and the delay.
    trials = {
        "Crazyflie": ([base] * FLIGHTS, still, 5, 1, 0),
        "random, 0.5 m starts": (fleet(force=False, near=True), still, 5, 1, 0),
        "random": (fleet(force=False, near=False), still, 5, 1, 0),
        "random, steady force": (fleet(force=True, near=False), still, 5, 1, 0),
        "figure of eight, 10 s": ([base] * FLIGHTS, figure_eight(10), 30, 20, 0),
        "figure of eight, 5.5 s": ([base] * FLIGHTS, figure_eight(5.5), 16.5, 11, 0),
    }
    for name in ["Crazyflie", "random, 0.5 m starts"]:
        for delay in [0.04, 0.1]:
            trials[f"{name}, {1000 * delay:.0f} ms late"] = (*trials[name][:-1], delay)
    print(
        f"{'lost; median RMS error, mm':<34}"
        + "".join(f"{name[-16:]:>18}" for name in ["RAPTOR", *arguments.runs])
    )
    for name, (tables, path, seconds, scored, delay) in trials.items():
        limit = np.array([max(1, 2 * table["mdp"]["init"]["max_position"]) for table in tables])
        cells = []
        for act in [raptor(), *map(ours, runs)]:
            errors = fly(act, tables, path, seconds, delay, arguments.seed)[-round(scored / PERIOD) :]
            lost = ~(errors[-100:].max(axis=0) <= limit)
            cells.append(f"{lost.sum()}; {1000 * np.median(np.sqrt((errors**2).mean(axis=0))):.1f}")
        print(f"{name:<34}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
