"""How near the best are the take-off policies, and how near real aircraft is the model?"""

import argparse
import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax

import airschool
from airschool.config.resolving import resolve
from airschool.core.random import Random, Seed
from airschool.core.trees import any_of, select, settled
from airschool.core.vector import Vector
from airschool.rollout import evaluation
from airschool.scoring.scores import by_episode
from airschool.tasks.takeoff.classic import Plane, TakeoffClassic
from airschool.tasks.takeoff.procedure import Procedure
from airschool.tasks.takeoff.task import HEIGHT

EVALUATION_SEED = 2027
STEPS = 320


def classic(_):
    """Dynamic programming over all 90 actions. Of states that are nearly alike, the furthest back is kept."""
    choices = np.array([*itertools.product(range(6), range(15))])
    expand = jax.jit(
        jax.vmap(
            jax.vmap(
                lambda state, choice: jnp.stack(TakeoffClassic().step(Plane(*state), choice)), (None, 0)
            ),
            (0, None),
        )
    )
    states, trails, best = np.zeros((1, 4), np.float32), np.zeros((1, 0), np.uint8), (1600.0, None)
    while len(states):
        padded = np.resize(states, (-(-len(states) // 2048) * 2048, 4)).reshape(-1, 2048, 4)
        following = np.concatenate([expand(block, choices) for block in padded])[: len(states)].reshape(-1, 4)
        x, z, vx, vz = following.T
        if (up := np.flatnonzero((z > HEIGHT) & (x < best[0]))).size:
            winner = up[x[up].argmin()]
            best = x[winner], [*trails[winner // 90], winner % 90]
        # Too late are those that could not, with no drag, reach 75 m/s and climb the rest at 12 m/s².
        climbing = (np.sqrt(vz**2 + 24 * np.maximum(HEIGHT - z, 0)) - vz) / 12
        hopeful = np.flatnonzero(
            (z <= HEIGHT) & (x + np.maximum(75**2 - vx**2, 0) / 6.6 + 70 * climbing < best[0])
        )
        cells = np.round(following[hopeful, 1:] / [0.25, 0.1, 0.05]).astype(np.int64) @ [10**8, 10**4, 1]
        order = np.argsort((x - 25 * vx - 10 * z - 40 * vz)[hopeful])
        kept = hopeful[order[np.unique(cells[order], return_index=True)[1]]]
        states, trails = following[kept], np.column_stack([trails[kept // 90], (kept % 90).astype(np.uint8)])
    print(f"{best[0]:.1f} m, by thrust and pitch choices {choices[best[1]].tolist()}")


def flown(task, start, act, memory):
    """The distance, whether it was safe, the cost of passing any limit, and the commands."""

    def step(carried, index):
        state, memory, ended = carried
        memory, command = act(memory, task.sense(state), index)
        after = task.step(state, command, Random(Seed()))
        rewards = task.rewards(state, command, after)
        cost = -sum(rewards[name] for name in ("distance", "climb", "stall", "tail", "slow"))
        over, measure = any_of(task.endings(after)), task.measures(state, command, after)["distance"]
        last = over & ~ended
        taken = last * measure.value, last & task.at_goal(after), jnp.where(ended, 0.0, cost), command.array()
        return (select(ended, state, after), memory, ended | over), taken

    distance, safe, cost, commands = jax.lax.scan(step, settled((start, memory, False)), jnp.arange(STEPS))[1]
    return jnp.where(safe.any(), distance.sum(), jnp.inf), cost.sum(), commands


def under(task, start, controller):
    return flown(
        task, start, lambda memory, seen, _: controller.act(memory, seen), controller.initial_memory()
    )


def procedures(task, starts):
    """The procedure flown with each of a grid of rotation speeds and climb attitudes."""
    grid = np.float32([*itertools.product(np.arange(0.95, 1.4, 0.01), np.arange(0.14, 0.42, 0.02))])

    def fly(numbers):
        vehicle = dataclasses.replace(task.vehicle, rotate_at=numbers[0], climb_pitch=numbers[1])
        distances, _, commands = jax.vmap(lambda start: under(task, start, Procedure(vehicle, task.period)))(
            starts
        )
        return distances, commands

    return grid, jax.jit(fly)


def tune(arguments):
    """The baseline's two numbers: the shortest on average that is safe in all of 500 episodes."""
    for vehicle in arguments.names:
        task = resolve("takeoff", None, vehicle, 0, {}).task
        starts = evaluation.begin(task, evaluation.seeds(1, 500)).state
        grid, screen = procedures(task, jax.tree.map(lambda leaf: leaf[:16], starts))
        _, fly = procedures(task, starts)
        rough = np.array([screen(numbers)[0].mean() for numbers in grid])
        numbers = next(grid[index] for index in rough.argsort() if np.isfinite(fly(grid[index])[0].mean()))
        print(vehicle, "rotate_at, climb_pitch =", numbers, f"{fly(numbers)[0].mean():.1f} m", flush=True)


def optimum(arguments):
    """Optimise every step's commands for each of 32 episodes, from the best procedure and from a policy."""
    runs = [airschool.load(name) for name in arguments.names]
    task = runs[0].config.task
    starts = evaluation.begin(task, evaluation.seeds(EVALUATION_SEED, 32)).state
    grid, fly = procedures(task, starts)
    each = np.array([fly(numbers)[0] for numbers in grid]).argmin(axis=0)
    policies = [jax.jit(jax.vmap(under, (None, 0, None)))(task, starts, run.controller()) for run in runs]
    guesses = np.stack([[fly(grid[best])[1][episode] for episode, best in enumerate(each)], policies[0][2]])
    exact, iterations = dataclasses.replace(task, margin=0.0005, caution=60.0), 1000
    adam = optax.adam(optax.cosine_decay_schedule(0.01, iterations))

    def improve(start, commands):
        def cost(commands):
            distance, cost, _ = flown(
                exact, start, lambda memory, _, index: (memory, Vector(*commands[index])), ()
            )
            return cost, distance

        def descend(carried, _):
            commands, moments = carried
            gradient, distance = jax.grad(cost, has_aux=True)(commands)
            change, moments = adam.update(gradient, moments)
            return (jnp.clip(commands + change, jnp.array([0, -1]), 1), moments), distance

        return jax.lax.scan(descend, (commands, adam.init(commands)), length=iterations)[1].min()

    found = np.asarray(jax.jit(jax.vmap(jax.vmap(improve), (None, 0)))(starts, guesses))
    best = found.min(axis=0)
    print(f"optimised: {best.mean():.1f} m; from the procedure and from a policy: {found.mean(axis=1)}")
    for name, (distances, *_) in zip(arguments.names, policies, strict=True):
        gaps = 100 * (distances / best - 1)
        print(f"{name}: {distances.mean():.1f} m, longer by {gaps.mean():.2f}% (at most {gaps.max():.2f}%)")


def jsbsim_roll(mass):
    """Ten seconds at full throttle on the brakes; then, from 51 kt, pull towards 10° of pitch."""
    import jsbsim

    jsbsim.FGJSBBase().debug_lvl = 0
    model = jsbsim.FGFDMExec(None)
    model.load_model("c172p")  # It declares no input port, and its one output is commented out.
    for seat, share in (1, 0.4), (2, 0.3), (3, 0.3):
        model[f"inertia/pointmass-weight-lbs[{seat}]"] = share * (mass / 0.45359237 - 1880)
    model["ic/h-agl-ft"] = 4.4
    model.run_ic()
    model["propulsion/set-running"] = -1
    model["fcs/mixture-cmd-norm"], model["fcs/throttle-cmd-norm"], model["fcs/flap-cmd-norm"] = 1, 1, 1 / 3
    rolled = 0.0
    while model.get_sim_time() < 10 or model["gear/wow"]:
        model["fcs/left-brake-cmd-norm"] = model["fcs/right-brake-cmd-norm"] = model.get_sim_time() < 10
        pull = -0.12 * (10 - model["attitude/theta-deg"]) + 1.5 * model["velocities/q-rad_sec"]
        model["fcs/elevator-cmd-norm"] = pull * (model["velocities/vc-kts"] > 51)
        heading = (model["attitude/psi-rad"] + np.pi) % (2 * np.pi) - np.pi
        model["fcs/rudder-cmd-norm"] = 3 * heading + 1.5 * model["velocities/r-rad_sec"]
        model["fcs/aileron-cmd-norm"] = -2 * model["attitude/phi-rad"] - 0.5 * model["velocities/p-rad_sec"]
        model.run()
        rolled += (model.get_sim_time() > 10) * model["velocities/vg-fps"] * 0.3048 * model.get_delta_t()
    return rolled


def real(_):
    """The Cessna beside JSBSim's, flown the same way, and the airliners' standard procedure."""
    calm = {f"task.{name}": (0.0, 0.0) for name in ("headwind", "elevation", "warming")}

    def scored(vehicle, settings, rotation_speed=None):
        task = resolve("takeoff", None, vehicle, 0, settings).task
        starts, aircraft = evaluation.begin(task, evaluation.seeds(EVALUATION_SEED, 200)), task.vehicle
        if rotation_speed:
            first = jax.tree.map(lambda leaf: leaf[0], starts.state)
            rotate_at = rotation_speed / aircraft.stall_speed(first.aircraft.mass, first.weather)
            aircraft = dataclasses.replace(
                aircraft, safe_speed=1.0, rotate_at=rotate_at, climb_pitch=np.radians(9)
            )
        results = jax.jit(evaluation.fly)(task, Procedure(aircraft, task.period), starts)
        return {name: by_episode(measure) for name, measure in results.measures.items()}

    for mass in range(900, 1101, 50):
        ours = scored("cessna-172", calm | {"task.load": (mass / 1089,) * 2}, 51 * 0.514444)["ground_roll"][0]
        theirs = jsbsim_roll(mass)
        print(f"cessna-172, {mass} kg: {ours:.0f} m, JSBSim {theirs:.0f} m, {ours / theirs - 1:+.1%}")
    for vehicle in "a320", "b737-800":
        found = scored(vehicle, calm | {"task.load": (1.0, 1.0)})
        print(
            vehicle, "at full mass:", ", ".join(f"{name} {values[0]:.4g}" for name, values in found.items())
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = {job.__name__: job for job in (classic, tune, optimum, real)}
    parser.add_argument("job", choices=jobs)
    parser.add_argument(
        "names", nargs="*", help="vehicles to tune, or runs of one vehicle to compare with the optimum"
    )
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
