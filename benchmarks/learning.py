"""airschool's learners and Rejax's, on Pendulum and CartPole. `throughput.py` runs this as a server.

For every line on standard input it prints steps per second, or one over the seconds that a new seed took
to reach the task's score. Compiling and scoring are left out of both.
"""

import itertools
import sys
import time

import jax
import numpy as np

SCORES = {"Pendulum": -200, "CartPole": 475}  # mean return over 200 episodes
GIVE_UP = 10  # s
# Rejax slows down as its replay grows, so both get a small one.
OUR_REPLAY, THEIR_REPLAY = {"batch": 256, "capacity": 10_000}, {"buffer_size": 10_000, "fill_buffer": 0}

# The settings at which the peers are usually timed, with two layers of 64. For each: the task, ours, theirs.
SAME_WORK = {
    "ppo, 1 env": (
        "Pendulum",
        {"envs": 1, "horizon": 2048, "minibatches": 32, "epochs": 10},
        {"num_envs": 1, "num_steps": 2048, "num_minibatches": 32, "num_epochs": 10},
    ),
    "ppo, 64 envs": (
        "Pendulum",
        {"envs": 64, "horizon": 128, "minibatches": 8, "epochs": 4},
        {"num_envs": 64, "num_steps": 128, "num_minibatches": 8, "num_epochs": 4},
    ),
    "td3": ("Pendulum", {"envs": 1, "horizon": 64, "updates": 32} | OUR_REPLAY, THEIR_REPLAY),
    "sac": ("Pendulum", {"envs": 1, "horizon": 64, "updates": 64} | OUR_REPLAY, THEIR_REPLAY),
    "dqn": (
        "CartPole",
        {"envs": 4, "horizon": 64, "updates": 64, "batch": 32, "capacity": 10_000},
        {"num_envs": 4, "batch_size": 32, "buffer_size": 10_000, "fill_buffer": 0},
    ),
}

# Each side's quickest settings, of the handful tried. Those that Rejax publishes were several times slower.
OUR_QUICK = {"envs": 16, "horizon": 16, "batch": 64, "capacity": 10_000, "target_rate": 0.1}
OUR_QUICK |= {"learning_rate": 0.01, "critic_learning_rate": 0.01}
THEIR_QUICK = {
    "num_envs": 8,
    "batch_size": 64,
    "buffer_size": 10_000,
    "gamma": 0.98,
    "normalize_observations": True,
}
OWN_RECIPES = {
    "ppo": (
        "Pendulum",
        {
            "envs": 64,
            "spread": 1.0,
            "discount": 0.97,
            "trace": 0.8,
            "learning_rate": 0.01,
            "critic_widths": (32, 32),
        },
        {"num_envs": 64, "num_steps": 32, "num_epochs": 4, "num_minibatches": 8, "learning_rate": 0.005}
        | {"max_grad_norm": 10, "gamma": 0.93, "ent_coef": 0.0, "normalize_observations": True},
    ),
    "td3": (
        "Pendulum",
        OUR_QUICK | {"updates": 16},
        THEIR_QUICK | {"fill_buffer": 1000, "learning_rate": 0.005, "polyak": 0.9, "max_grad_norm": 100},
    ),
    "sac": (
        "Pendulum",
        OUR_QUICK | {"updates": 32},
        THEIR_QUICK
        | {
            "fill_buffer": 256,
            "learning_rate": 0.01,
            "polyak": 0.95,
            "agent_kwargs": {"activation": "swish"},
        },
    ),
    "dqn": (
        "CartPole",
        {"iterations": 100, "envs": 32, "horizon": 32, "batch": 64, "lookahead": 16, "annealing": 0.2},
        {
            "agent": "DuelingQNetwork",
            "num_envs": 64,
            "buffer_size": 10_000,
            "fill_buffer": 1000,
            "batch_size": 64,
        }
        | {"max_grad_norm": 10, "learning_rate": 0.002, "total_timesteps": 100_000, "polyak": 0.98}
        | {"exploration_fraction": 0.5},
    ),
}


def ours(name, task, settings, same_work):
    """Returns a generator function that learns from a seed, yielding the steps done and a way to score."""
    import classic_control

    from airschool.compiling import compiler
    from airschool.config.resolving import resolve
    from airschool.learners.replay import set_apart
    from airschool.rollout import evaluation
    from airschool.rollout.computer import FlightComputer
    from airschool.runs import driver

    settings = {f"learner.{key}": value for key, value in settings.items()}
    if same_work:
        settings |= {"network.widths": (64, 64), "network.activation": "tanh" if name == "ppo" else "relu"}

    def config(seed):
        return resolve(getattr(classic_control, task), name, None, seed, settings)

    first = config(0)
    learner, world = jax.device_put((first.learner, first.task))
    arguments = first.learner, first.task, *set_apart(first.initial_state()), 0.0
    program = compiler.prepare(driver.iterate, *arguments, donate=(2,)).result()
    starts = compiler.jit(evaluation.begin)(world, evaluation.seeds(0, 200))

    def score(policy):
        return compiler.jit(evaluation.fly)(world, FlightComputer(world, policy), starts).total_reward.mean()

    def learn(seed):
        parts = set_apart(config(seed).initial_state())
        yield 0, None
        for iteration in itertools.count():
            parts, metrics = program(learner, world, *parts, min(iteration / first.learner.iterations, 0.9))
            yield int(metrics["steps"]), lambda parts=parts: score(parts[1].policy)

    return learn


def theirs(name, task, settings, same_work):
    import rejax
    from rejax.evaluate import evaluate

    if same_work:
        networks = ("actor_kwargs", "critic_kwargs") if name == "td3" else ("agent_kwargs",)
        settings = settings | {key: {"activation": "tanh" if name == "ppo" else "relu"} for key in networks}
    learner = rejax.get_algo(name).create(env=f"{task}-v1", **settings)
    begin = jax.jit(learner.init_state)  # Otherwise each state is of a new type, and compiles again.
    rounds = 1 if name == "ppo" else 64
    program = jax.jit(
        lambda state: jax.lax.fori_loop(0, rounds, lambda _, now: learner.train_iteration(now), state)
    )

    @jax.jit
    def score(state):
        act = learner.make_act(state)
        return evaluate(act, jax.random.PRNGKey(0), learner.env, learner.env_params, 200)[1].mean()

    def learn(seed):
        state = jax.block_until_ready(begin(jax.random.PRNGKey(seed)))
        yield 0, None
        while True:
            before, state = int(state.global_step), program(state)
            yield int(state.global_step) - before, lambda state=state: score(state)

    return learn


def steps_per_second(learning):
    started, steps = time.perf_counter(), 0
    while time.perf_counter() - started < 0.5:
        steps += next(learning)[0]
    return steps / (time.perf_counter() - started)


def seconds_to_score(learning, wanted):
    seconds = 0
    next(learning)
    while seconds < GIVE_UP:
        started = time.perf_counter()
        _, score = next(learning)
        seconds += time.perf_counter() - started
        if np.asarray(score()) >= wanted:
            break
    return seconds


if __name__ == "__main__":
    side, kind, job = *sys.argv[1].split("_"), sys.argv[2]
    task, *settings = (SAME_WORK if kind == "learning" else OWN_RECIPES)[job]
    make, chosen = (ours, settings[0]) if side == "airschool" else (theirs, settings[1])
    learn = make(job.partition(",")[0], task, chosen, kind == "learning")
    warm = learn(0)
    [next(warm) for _ in range(3)]
    for seed, _ in enumerate(sys.stdin, 100):
        rate = (
            steps_per_second(warm) if kind == "learning" else 1 / seconds_to_score(learn(seed), SCORES[task])
        )
        print("rate", rate, flush=True)
