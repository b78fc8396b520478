"""The estimator, the airframe's flaws, the rate and the offboard link, each against its closed form."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import IDEAL, array, make_config, scored, starts

import airschool
from airschool import Body, Controller, Random, Seed, Vector
from airschool.core.trees import settled
from airschool.core.vector import UP
from airschool.rollout import episode as episodes
from airschool.sensors.estimator import ESTIMATORS, Estimator


def estimated(estimator, truth, steps, period=0.01):
    """`truth` gives the body at a time. Returns the true bodies and the estimated ones."""

    def step(estimate, count):
        body = truth(count * period)
        estimate = estimator.step(estimate, body, Random(Seed(), count), period)
        return estimate, (body, estimator.believed(estimate, body))

    first = settled(estimator.start(Random(Seed()), truth(0.0)))
    return jax.device_get((first.errors, *jax.lax.scan(step, first, jnp.arange(1, steps + 1))[1]))


def flight(settings, command=None, steps=100, task="hover", body=None):
    """The drone's states from a hover at rest, under one command."""
    drone = make_config(task, IDEAL | settings).task.drone
    command = drone.command_for(drone.handling.hover_speeds) if command is None else command

    def step(state, count):
        state = drone.step(state, command, Random(Seed(), count))
        return state, state

    first = settled(drone.reset(Random(Seed(3, 4)), body or Body(UP * 5)))
    return drone, jax.device_get(jax.lax.scan(step, first, jnp.arange(steps))[1])


@pytest.mark.parametrize("period", [0.002, 0.02])
def test_a_late_estimate_of_a_slow_wave_is_the_truth_of_that_long_ago(period):
    def wave(time):
        return Body(UP * jnp.sin(time), velocity=UP * jnp.cos(time))

    steps = round(6 / period)
    _, _, late = estimated(Estimator(lag=(0.1, 0.1)), wave, steps, period)
    earlier = jax.vmap(wave)(np.arange(1, steps + 1) * period - 0.1)
    np.testing.assert_allclose(late.position.z[steps // 3 :], earlier.position.z[steps // 3 :], atol=3e-3)
    np.testing.assert_allclose(late.velocity.z[steps // 3 :], earlier.velocity.z[steps // 3 :], atol=3e-3)


def test_the_filters_trail_a_ramp_by_their_time_constants_and_the_tilt_is_biased():
    estimator = Estimator(velocity_filter=0.05, gyro_filter=0.02, tilt_bias=0.03)
    errors, truth, seen = estimated(
        estimator, lambda time: Body(velocity=UP * time, body_rate=UP * time), 100
    )
    assert truth.velocity.z[-1] - seen.velocity.z[-1] == pytest.approx(errors.velocity_filter, abs=1e-5)
    assert truth.body_rate.z[-1] - seen.body_rate.z[-1] == pytest.approx(errors.gyro_filter, abs=1e-5)
    np.testing.assert_allclose(
        array(seen.quaternion.euler_angles())[-1, :2], errors.tilt_bias.array(), atol=1e-4
    )


def test_the_position_drifts_as_its_velocity_says_and_jumps_at_its_rate():
    errors, _, seen = estimated(Estimator(drift=0.03), lambda time: Body(), 100)
    assert seen.position.x[-1] == pytest.approx(seen.velocity.x[-1], rel=0.02) and abs(errors.drift.x) > 1e-3
    errors, _, seen = estimated(Estimator(jump=0.3, jump_rate=2.0), lambda time: Body(), 20_000)
    jumps = abs(np.diff(seen.position.x)) > abs(errors.jump.x) / 2
    assert jumps.sum() == pytest.approx(400, rel=0.15)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_each_kind_of_positioning_draws_its_own_lags(kind):
    lags = starts(make_config(settings={"task.estimator": kind}).task, 300).state.drone.estimate.errors.lag
    np.testing.assert_allclose([lags.min(), lags.max()], ESTIMATORS[kind].lag, atol=2e-3)


def test_only_published_benchmarks_are_ideal():
    for name in "autopilot", "hover", "liftoff", "goto", "land", "track", "adapt-any", "adapt", "pursuit":
        drone = make_config(name).task.drone
        assert bool(drone.sensing) == bool(drone.imperfections.sag[1]) == (name not in ("adapt", "pursuit"))


def test_a_delay_is_one_value_or_a_range():
    def delays(value):
        return starts(make_config(settings={"task.delay": value}).task, 200).state.drone.delay.steps * 0.01

    np.testing.assert_allclose(delays(0.03), 0.03, rtol=1e-6)
    np.testing.assert_allclose(
        [delays([0.01, 0.03]).min(), delays([0.01, 0.03]).max()], [0.01, 0.03], atol=1e-3
    )
    with pytest.raises(airschool.InputError, match="lower end comes first"):
        delays([0.03, 0.01])


def test_sag_takes_its_share_of_the_thrust():
    _, states = flight({"task.imperfections.sag": 0.2, "vehicle.drag.linear": [0, 0, 0]}, steps=3000)
    assert np.diff(states.body.velocity.z)[-1] / 0.01 == pytest.approx(-0.2 * 9.80665, rel=0.01)


@pytest.mark.parametrize(("thrust_share", "turns"), [(0.16, False), (0.18, True)])
def test_a_rotor_in_the_dead_band_stops(thrust_share, turns):
    hover = make_config().task.drone.handling.hover_speeds
    _, states = flight({"task.imperfections.dead_band": 0.17}, hover * thrust_share**0.5)
    assert states.rotor_speeds.x[-1] == pytest.approx(turns * hover.x * thrust_share**0.5, abs=1e-3)


def test_ground_effect_falls_with_the_square_of_the_rotors_height():
    arm = make_config().task.vehicle.arm
    for height, gain in (1e-6, 0.12), (0.7 * arm, 0.03):
        _, states = flight({"task.imperfections.ground_effect": 0.12}, None, 1, "liftoff", Body(UP * height))
        assert states.body.velocity.z[0] / 0.01 == pytest.approx(gain * 9.80665, rel=0.01)


def test_a_steady_torque_turns_the_vehicle():
    drone, states = flight(
        {"task.imperfections.torque": 0.01, "task.imperfections.yaw_imbalance": 0.05}, steps=1
    )
    vehicle, shares = drone.vehicle, array(states.condition.torque)[0]
    torque = shares * [0.046, 0.046, 0.006993] * vehicle.mass * 9.80665
    np.testing.assert_allclose(
        array(states.body.body_rate)[0] / 0.01, torque / array(vehicle.inertia), rtol=1e-3
    )
    assert (abs(shares) <= [0.01, 0.01, 0.05]).all() and shares.all()


def test_offboard_rates_wait_for_the_link_and_are_then_followed():
    settings = {"task.control": "offboard", "task.delay": 0.05, "vehicle.motor.lag": [0.02, 0.02]}
    _, states = flight(settings, Vector(0.65, 1.0, 0.0, 0.0))
    rate = states.body.body_rate.x
    assert abs(rate[:5]).max() < 1e-4 < rate[5] and rate[-1] == pytest.approx(1, abs=0.05)


def test_a_recipe_covers_the_same_time_at_any_rate():
    usual, fast = make_config("track"), make_config("track", {"task.rate": 400})
    assert fast.task.period == fast.task.drone.period == 0.0025
    assert fast.learner.window == 4 * usual.learner.window
    assert fast.learner.gradient_decay**4 == pytest.approx(usual.learner.gradient_decay)
    assert make_config("track", {"task.rate": 400, "learner.window": 9}).learner.window == 9
    assert make_config("hover", {"task.rate": 50}, "ppo").learner.discount == pytest.approx(0.985**2)
    with pytest.raises(airschool.InputError, match="rate cannot be 1000"):
        make_config("hover", {"task.rate": 1000})


@pytest.mark.parametrize(
    ("body_rate", "heading", "counts"), [(0.0, 0.0, True), (1.0, 0.0, False), (0.0, 0.2, False)]
)
def test_rocking_or_a_wrong_heading_at_the_point_is_no_success(body_rate, heading, counts):
    task = make_config().task
    state = episodes.start(task, Seed()).state
    body = Body(
        task.target(state).position,
        airschool.Quaternion.about(UP, heading),
        body_rate=Vector(body_rate, 0.0, 0.0),
    )
    assert task.at_goal(state | {"body": body}) == counts


def test_rocking_is_measured_over_the_last_second():
    class Rolling(airschool.Hover):
        def step(self, state, command, random):
            body = Body(
                self.target(state).position, body_rate=Vector(state.body.body_rate.x + 0.01, 0.0, 0.0)
            )
            return state | {"body": body}

    class Idle(Controller):
        def act(self, memory, readings):
            return memory, Vector(0.0, 0.0, 0.0, 0.0)

    task = make_config(Rolling, {"task.throw.body_rate": 0.0}).task
    expected = np.sqrt(np.mean((np.arange(401, 501) * 0.01) ** 2))
    assert scored(task, Idle(), 2)["rocking"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("task", ["hover", "adapt-any"])
def test_a_stress_reaches_every_episode(task):
    stresses = make_config(task, {"task.estimator": "ideal"}).task.stresses()
    np.testing.assert_allclose(
        starts(stresses["estimator_lag"](0.05), 20).state.drone.estimate.errors.lag, 0.05
    )
    noisy = stresses["sensor_noise"](20.0)
    first = starts(noisy, 200)
    errors = jax.vmap(lambda each: episodes.sense(noisy, each).position - each.state.body.position)(first)
    assert np.percentile(errors.norm(), 10) > 0.02
