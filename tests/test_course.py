import gymnasium
import numpy as np
import pytest
from conftest import ROOT
from helpers import array, hovering, make_vehicle, simulate
from scipy.spatial.transform import Rotation

from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import MultirotorState

FIXED = {"task.start_pose": [0, 0, 10, 0, 0, 0], "task.target": [0, 0, 10]}
HOVER = 403.92991


def episode(speed, settings):
    env = gymnasium.make("airschool.gym:airschool/Course-v0", settings=settings)
    observations, rewards, ended = [env.reset(seed=0)[0]], [], False
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(np.full(4, speed))
        observations.append(observation)
        rewards.append(reward)
        ended = terminated or truncated
    return np.array(observations), np.array(rewards)


@pytest.mark.parametrize(("name", "speed", "height"), [("climb600", 600, 20), ("hold404", 404, 10)])
def test_the_originals_vertical_flights_replay(name, speed, height):
    reference = np.genfromtxt(ROOT / f"tests/data/udacity_{name}.csv", delimiter=",", names=True)
    observations, rewards = episode(speed, FIXED | {"task.target": [0, 0, height]})
    np.testing.assert_allclose(observations[:, 14], reference["z_m"], rtol=0.01)
    assert observations[-1, 14] - 10 == pytest.approx(reference["z_m"][-1] - 10, rel=0.01)
    assert rewards.sum() == pytest.approx(np.nansum(reference["reward"]), rel=0.01)
    assert len(rewards) == 84 and observations[0].tolist() == [0, 0, 10, 0, 0, 0] * 3


def test_an_early_crash_scores_less_than_flying_on_far_from_the_target():
    far = FIXED | {"task.start_pose": [0, 0, 1, 0, 0, 0], "task.target": [30, 0, 10]}
    crash, hover = episode(0, far)[1], episode(HOVER, far)[1]
    assert len(crash) < 10 and crash.sum() < hover.sum() < 0


@pytest.mark.parametrize("speed", [HOVER, 600, 900])
def test_an_early_crash_scores_less_than_flying_away(speed):
    tilted = {"task.start_pose": [0, 0, 10, 0.1, 0.1, 0]}
    crash, away = episode(0, tilted)[1], episode(speed, tilted)[1]
    assert len(crash) < 30 and len(away) == 84 and crash.sum() < away.sum()


def test_the_write_ups_reward_wraps_its_angles():
    settings = FIXED | {
        "task.start_pose": [0, 0, 10, 0, 0, -0.01],
        "task.bonus": 2,
        "task.rotation_cost": 0.1,
        "task.duration": 2,
    }
    np.testing.assert_allclose(episode(HOVER, settings)[1], np.full(34, 3 * (2 - 0.1 * 0.01)), atol=1e-3)


def test_a_constant_action_does_not_solve_the_default():
    observations, rewards = episode(HOVER, {})
    assert np.linalg.norm(observations[-1, 12:15] - [0, 0, 10]) > 0.5 and rewards.sum() < 100


def test_euler_angles_agree_with_scipy():
    attitude = Quaternion.from_euler_angles(0.3, -1.1, 2.5)
    reference = Rotation.from_euler("ZYX", [2.5, -1.1, 0.3]).as_quat(scalar_first=True)
    np.testing.assert_allclose(array(attitude), reference, atol=1e-6)
    np.testing.assert_allclose(array(attitude.euler_angles()), [0.3, -1.1, 2.5], atol=1e-5)


def test_thrust_tilts_with_the_body_and_inflow_damps_a_roll():
    vehicle = make_vehicle({"drag.angular": [0, 0, 0]}, "course")
    nose_down = hovering(vehicle, quaternion=Quaternion.from_euler_angles(0.0, 0.2, 0.0))
    assert simulate(vehicle, nose_down, nose_down.rotor_speeds, 0.1).body.velocity.x[-1] > 0.19
    rolling = MultirotorState(Body(body_rate=Vector(1.0, 0.0, 0.0)), nose_down.rotor_speeds)
    assert simulate(vehicle, rolling, rolling.rotor_speeds, 0.1).body.body_rate.x[-1] < 0.99
