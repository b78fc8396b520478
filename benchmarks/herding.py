"""The herding arena with no learning: its speed, and how games go under simple players."""

import argparse
import json
import time

import jax
import jax.numpy as jnp
import numpy as np

from airschool.compiling import compiler
from airschool.config.resolving import resolve
from airschool.control.controller import Controller
from airschool.core.random import Random, Seed
from airschool.core.vector import Vector
from airschool.rollout import evaluation
from airschool.scoring.scores import score
from airschool.tasks.herding.arena import FLY, Order

EVALUATION_SEED, GAMES = 2027, 500


class Idle(Controller):
    """Keeps out of the way."""

    def act(self, memory, sight):
        return memory, Order(FLY, 0, Vector(10.0, 10.0))


class AtRandom(Controller):
    """Lands on top or in front of a robot drawn at random, and then draws again."""

    def initial_memory(self):
        return 0, 0, False

    def act(self, memory, sight):
        kind, robot, chosen = memory
        random = Random(Seed(), sight.robots.position.x.sum().view(jnp.uint32))
        other = jnp.where(sight.gone, -1.0, random.signed(sight.gone.shape)).argmax()
        anew = ~chosen | (sight.drone.touching > 0) | sight.gone[robot]
        kind, robot = jnp.where(anew, random.uniform() < 0.5, kind), jnp.where(anew, other, robot)
        return (kind, robot, jnp.asarray(True)), Order(kind, robot, sight.drone.position)


def speed(task, size):
    def play(games):
        def step(games, index):
            order = Order(index % 2, index // 20 % task.targets, Vector(10.0, 10.0))
            seeds = jax.vmap(Seed(index.astype(jnp.uint32)).child)(jnp.arange(size))
            return jax.vmap(lambda game, seed: task.step(game, order, Random(seed)))(games, seeds), None

        return jax.lax.scan(step, games, jnp.arange(100))[0]

    games, seconds = evaluation.begin(task, evaluation.seeds(0, size)).state, []
    program = compiler.prepare(play, games).result()
    for _ in range(8):
        started = time.perf_counter()
        jax.block_until_ready(program(games))
        seconds.append(time.perf_counter() - started)
    ticks = size * 100 * task.period * 10
    print(f"{size} games: {ticks / np.median(seconds[1:]) / 1e6:.2f} million ticks a second")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("players", nargs="+", choices=["speed", "idle", "random", "greedy", "planner"])
    parser.add_argument("--task", default="herd")
    parser.add_argument("--set", type=json.loads, default={}, help="settings, as JSON")
    arguments = parser.parse_args()
    for name in arguments.players:
        chosen = {"task.player": name} if name in ("greedy", "planner") else {}
        task = resolve(arguments.task, None, None, 0, arguments.set | chosen).task
        if name == "speed":
            for size in 64, 256, 1024:
                speed(task, size)
            continue
        player = task.baseline() if chosen else {"idle": Idle, "random": AtRandom}[name]()
        starts = compiler.jit(evaluation.begin)(task, evaluation.seeds(EVALUATION_SEED, GAMES))
        print(name, score(compiler.jit(evaluation.fly)(task, player, starts)), flush=True)


if __name__ == "__main__":
    main()
