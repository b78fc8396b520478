import copy
import pickle
import subprocess
import sys

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import slow_but
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from probes import Countdown, Mirror

from airschool import InputError
from airschool.config.names import TASKS
from airschool.gym import Env, VectorEnv

NAMES = [name for name in gymnasium.registry if name.startswith("airschool/")]


def test_every_task_is_registered():
    assert sorted(gymnasium.spec(name).kwargs["task"] for name in NAMES) == sorted(TASKS)


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # `course` keeps its rotor speeds.
@pytest.mark.filterwarnings("ignore:.*Box observation space")  # No observation is clipped.
@pytest.mark.parametrize(
    "name", slow_but(NAMES, ("airschool/Hover-v0", "airschool/Takeoff-v0", "airschool/HerdClassic-v0"))
)
def test_checker_seeding_and_auto_reset(name):
    env, vector = gymnasium.make(name), gymnasium.make_vec(name, 3)
    check_env(env.unwrapped)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(10)]

    def flight(seed):
        return np.array([env.reset(seed=seed)[0], *(env.step(action)[0] for action in actions)])

    first, other, again = flight(42), flight(43), flight(42)
    assert (first == again).all() and ((first != other).any() or "Classic" in name)

    assert vector.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    batched = [vector.reset(seed=[42, 43, 42])[0], *(vector.step([action] * 3)[0] for action in actions)]
    np.testing.assert_allclose(batched, np.stack([first, other, first], axis=1), atol=5e-3)

    ended, restarts = np.zeros(3, bool), np.zeros(3)
    while not restarts.all():
        observations, rewards, terminated, truncated, info = vector.step([env.unwrapped.task.actions.low] * 3)
        assert observations in vector.observation_space and not (terminated & truncated).any()
        assert not (rewards[ended].any() or terminated[ended].any() or truncated[ended].any())
        ended, restarts = terminated | truncated, restarts + ended
        assert (info.get("_is_success", np.zeros(3, bool)) == ended).all()


def test_episodes_of_different_lengths_do_not_disturb_each_other():
    vector = VectorEnv(Countdown, 8)
    left = [vector.reset(seed=0)[0][:, 0]]
    assert set(left[0]) == {3, 5}
    for _ in range(12):
        observations, rewards, terminated, _, _ = vector.step(np.zeros((8, 1)))
        flying = left[-1] > 0
        left.append(observations[:, 0])
        assert (left[-1] == left[-2] - 1)[flying].all() and np.isin(left[-1][~flying], [3, 5]).all()
        assert (rewards == flying).all() and (terminated == (left[-1] == 0)).all()
    masked, _ = vector.reset(options={"reset_mask": np.arange(8) == 0})
    assert masked[0] in (3, 5) and (masked[1:, 0] == left[-1][1:]).all()


@pytest.mark.parametrize("bad", [[0, np.nan, 0, 0], [0, 0, 0], [[0, 0, 0, 0]], "up"])
def test_a_bad_action_raises_and_changes_nothing(bad):
    env = gymnasium.make("airschool/Hover-v0")
    env.reset(seed=0)
    expected = env.step(np.ones(4))[0]
    env.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        env.step(bad)
    assert (env.step(np.full(4, 1.5))[0] == expected).all()


def test_predict_flies_a_vector_environment(hover_run):
    vector, pilot = gymnasium.make_vec("airschool/Hover-v0", 3), hover_run.pilot()
    observations, info = vector.reset(seed=0)
    np.testing.assert_allclose(pilot.predict(observations[0]), pilot.predict(observations)[0], atol=1e-5)
    for _ in range(500):
        observations, _, _, truncated, info = vector.step(pilot.predict(observations))
    assert truncated.all() and info["is_success"].all()


def test_a_blow_up_is_flagged_and_keeps_the_last_good_observation():
    class Explodes(Countdown):
        duration = 1000.0

        def step(self, state, command, random):
            return jnp.where(command[0] == 1, jnp.nan, state)

    env, vector = Env(Explodes), VectorEnv(Explodes, 2)
    first = env.reset(seed=0)[0]
    observation, _, terminated, _, info = env.step([1.0])
    assert terminated and info == {"is_success": False, "diverged": True} and observation == first
    first = vector.reset(seed=0)[0]
    observations, _, terminated, _, info = vector.step([[0.0], [1.0]])
    assert terminated.tolist() == info["diverged"].tolist() == [False, True] and (observations == first).all()


def test_observations_are_unbounded_so_no_wrapper_can_squash_them_to_a_constant():
    assert not Env(Countdown).observation_space.is_bounded("above")


@pytest.mark.parametrize("mode", [*AutoresetMode])
def test_the_step_limit_and_each_autoreset_mode(mode):
    vector = gymnasium.make_vec("airschool/Hover-v0", 2, max_episode_steps=3, autoreset_mode=mode)
    vector.reset(seed=0)
    *_, (_, _, _, truncated, info) = steps = [vector.step(np.zeros((2, 4))) for _ in range(3)]
    assert (
        truncated.all()
        and not steps[1][3].any()
        and ("final_obs" in info) == (mode is AutoresetMode.SAME_STEP)
    )
    if mode is AutoresetMode.DISABLED:
        with pytest.raises(InputError, match="reset_mask"):
            vector.step(np.zeros((2, 4)))
    else:
        assert vector.step(np.zeros((2, 4)))[1].any() == (mode is AutoresetMode.SAME_STEP)


def test_a_plain_reset_after_a_list_of_seeds_repeats_as_single_environments_do():
    vector, single = VectorEnv(Mirror, 2), Env(Mirror)
    vector.reset(seed=[5, 6]), single.reset(seed=6)
    assert [vector.reset()[0][1] for _ in range(3)] == [single.reset()[0] for _ in range(3)]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_from_the_same_moment(duplicate):
    for env, action in (Env(Mirror), [0.0]), (VectorEnv(Mirror, 2), [[0.0], [0.0]]):
        env.reset(seed=0), env.step(action)
        twin = duplicate(env)
        np.testing.assert_equal(*([each.step(action), each.reset()] for each in (env, twin)))


ASYNCHRONOUS = """
import gymnasium, numpy as np
flights = []
for mode in "sync", "async":
    envs = gymnasium.make_vec("airschool.gym:airschool/TakeoffClassic-v0", 1, vectorization_mode=mode)
    envs.reset(seed=0)
    flights.append([envs.step([[5, 3]])[0] for _ in range(3)])
    envs.close()
np.testing.assert_allclose(*flights)
"""


def test_the_asynchronous_vector_environment_works_after_jax_has_started():
    assert subprocess.run([sys.executable, "-c", ASYNCHRONOUS], timeout=120, check=False).returncode == 0
