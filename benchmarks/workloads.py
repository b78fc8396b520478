"""The jobs that `throughput.py` times. Each returns a function that does some steps and says how many.

Run as a program, this serves one job: for every line on standard input it prints steps per second.
"""

import sys
import time
from pathlib import Path

import numpy as np

STEPS = 64  # in each call; as many as PPO flies between updates


def _hover():
    from airschool.config.resolving import resolve

    return resolve("hover").task


def airschool_physics(vehicles, platform="cpu"):
    """The multirotor alone. Every parameter is an array, with its own value for each vehicle."""
    import jax

    from airschool.compiling import compiler
    from airschool.core.vector import ZERO
    from airschool.rollout import evaluation
    from airschool.vehicles.multirotor import MultirotorState

    task, generator, device = _hover(), np.random.default_rng(0), jax.devices(platform)[0]
    drones = compiler.jit(evaluation.begin)(task, evaluation.seeds(0, vehicles)).state.drone
    fleet, commands = jax.tree.map(
        lambda value: jax.device_put(np.float32(value * generator.uniform(0.99, 1.01, vehicles)), device),
        (task.vehicle, task.drone.handling.hover_speeds),
    )

    def fly(fleet, states, commands):
        step = jax.vmap(lambda vehicle, state, command: vehicle.step(state, command, ZERO, task.period))
        return jax.lax.fori_loop(0, STEPS, lambda _, states: step(fleet, states, commands), states)

    states = jax.device_put(MultirotorState(drones.body, drones.rotor_speeds), device)
    program = compiler.prepare(fly, fleet, states, commands, device=device).result()
    return lambda: jax.block_until_ready(program(fleet, states, commands)) and STEPS * vehicles


def airschool_task(vehicles):
    """The learners' own rollout under random actions: physics, noise, delay, wind, reward and resets."""
    import jax

    from airschool.compiling import compiler
    from airschool.rollout.fleet import collect_actions, empty_fleet

    def fly(task, fleet):
        def explore(memory, _, random):
            return memory, random.signed_vector(4).array(), ()

        fleet, flown, _ = collect_actions(task, fleet, explore, (), STEPS)
        return fleet, flown.features, flown.reward, flown.terminated, flown.truncated

    task = jax.device_put(_hover())
    fleet = empty_fleet(task, (), vehicles, np.random.default_rng(0))
    program = compiler.prepare(fly, task, fleet).result()

    def run():
        nonlocal fleet
        fleet, *_ = jax.block_until_ready(program(task, fleet))
        return STEPS * vehicles

    return run


def _stepping(env, vehicles):
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(STEPS)]

    def run():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if vehicles == 1 and (terminated or truncated):
                env.reset()
        return STEPS * vehicles

    return run


def airschool_vector(vehicles):
    import gymnasium

    return _stepping(gymnasium.make_vec("airschool.gym:airschool/Hover-v0", vehicles), vehicles)


def airschool_single(vehicles):
    import gymnasium

    return _stepping(gymnasium.make("airschool.gym:airschool/Hover-v0"), vehicles)


def airschool_pilot(vehicles):
    """`pilot.act` of `adapt-any`, from a vehicle's state, with its checks."""
    import airschool

    pilot = airschool.load(Path(__file__).parents[1] / "tests/data/trained/adapt-any").pilot()
    shape = (vehicles,) if vehicles > 1 else ()
    state = dict.fromkeys(("position", "velocity", "body_rate", "target"), np.full((*shape, 3), 0.1))
    state["quaternion"] = np.full((*shape, 4), 0.5)
    return lambda: len([pilot.act(**state) for _ in range(STEPS)]) * vehicles


def raptor_pilot(vehicles):
    """Its network alone, on an observation that is already made."""
    from foundation_policy import Raptor

    policy, observations = Raptor(), np.full((vehicles, 22), 0.1, np.float32)
    policy.reset()
    return lambda: len([policy.evaluate_step(observations) for _ in range(STEPS)]) * vehicles


def pybullet_single(vehicles):
    """Its hover task as it comes: rotor speeds at 30 Hz, over physics at 240 Hz."""
    from gym_pybullet_drones.envs.HoverAviary import HoverAviary

    return _stepping(HoverAviary(), vehicles)


def crazyflow_physics(vehicles, platform="cpu"):
    """Its fastest setting with rotor dynamics: Euler steps, rotor commands, no controller."""
    import jax
    from crazyflow.control import Control
    from crazyflow.sim import Sim

    sim = Sim(
        n_worlds=vehicles,
        drone="cf2x_L250",
        dynamics="first_principles",
        control=Control.rotor_vel,
        device=platform,
    )
    sim.rotor_vel_control(np.full((vehicles, 1, 4), 20_000.0))

    def run():
        sim.step(STEPS)
        jax.block_until_ready(sim.data)
        return STEPS * vehicles

    return run


def l2f_task(vehicles):
    """Step, reward, termination, reset and observation, under random actions."""
    import l2f

    vector, device = getattr(l2f, f"vector{vehicles}"), l2f.Device()
    rng, env, parameters = vector.VectorRng(), vector.VectorEnvironment(), vector.VectorParameters()
    states = [vector.VectorState(), vector.VectorState()]
    vector.initialize_rng(device, rng, 0)
    vector.initialize_environment(device, env)
    vector.sample_initial_parameters(device, env, parameters, rng)
    vector.sample_initial_state(device, env, parameters, states[0], rng)
    observations = np.zeros((vehicles, env.OBSERVATION_DIM), np.float32)
    rewards, ended = np.zeros(vehicles, np.float32), np.zeros(vehicles, bool)
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, vehicles, 4)).astype(np.float32)

    def run():
        for action in actions:
            before, after = states
            vector.step(device, env, parameters, before, action, after, rng)
            vector.reward(device, env, parameters, before, action, after, rewards, rng)
            vector.terminated(device, env, parameters, after, ended, rng)
            vector.sample_initial_state_if_truncated(device, env, parameters, after, ended, rng)
            vector.observe(device, env, parameters, after, observations, rng)
            states.reverse()
        return STEPS * vehicles

    return run


if __name__ == "__main__":
    job = globals()[sys.argv[1]](int(sys.argv[2]))
    job()
    for _ in sys.stdin:
        started, steps = time.perf_counter(), 0
        while time.perf_counter() - started < 0.5:
            steps += job()
        print("rate", steps / (time.perf_counter() - started), flush=True)
