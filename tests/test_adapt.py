import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import evaluated
from helpers import array, make_config, scored, starts, trained

from airschool import InputError
from airschool.core.random import Random, Seed
from airschool.core.trees import settled
from airschool.core.vector import ZERO, Vector
from airschool.learners.extractor import told
from airschool.report.page import render
from airschool.rollout import episode as episodes
from airschool.sensors.estimator import low_pass
from airschool.tasks.adaptive.sizing import TYPICAL, Sizing, efforts, mixed
from airschool.vehicles.body import Body
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import MultirotorState


def test_the_15_quantities_fill_their_ranges_and_starts_take_any_attitude():
    task = make_config("adapt", {"task.randomise.range": 0.15}).task
    state = starts(task, 2000).state
    labels = task.dynamics(state)
    assert len(labels) == 15
    for name, values in labels.items():
        limit = 0.5 / 3 if name.startswith("centre") else 0.5
        assert 0.98 * limit < -values.min() <= limit + 1e-5 and 0.98 * limit < values.max() <= limit + 1e-5
    assert (
        0.4 < (state.body.quaternion.vertical().z < 0).mean() < 0.6
        and not array(state.drone.rotor_speeds).any()
    )


@pytest.mark.parametrize("kind", ["motor", "propeller", "payload"])
def test_a_fault_changes_the_vehicle_from_its_time_on(kind):
    task = make_config("adapt", {"task.randomise.range": 0.0, "task.fault.kind": kind}).task
    state = starts(task, 50).state
    before, soon, after = (
        jax.vmap(task.flown)(state._replace(time=np.full(50, time))) for time in (3.99, 4.25, 5.0)
    )
    assert (array(before.thrust_scale) == 1).all() and (before.mass == np.float32(0.027)).all()
    if kind == "payload":
        np.testing.assert_allclose(after.mass, 0.027 * 1.3, rtol=1e-5)
        shift = Vector(after.rotor_x.mean(), after.rotor_y.mean()).norm()
        np.testing.assert_allclose(shift, 0.4 * task.vehicle.arm * 0.3 / 1.3, rtol=1e-3)
    else:
        np.testing.assert_allclose(np.sort(array(after.thrust_scale)), [[0.7, 1, 1, 1]] * 50, rtol=1e-5)
        np.testing.assert_allclose(
            array(soon.thrust_scale).min(axis=1), 0.85 if kind == "motor" else 0.7, rtol=1e-4
        )
        assert set(array(after.thrust_scale).argmin(axis=1)) == {0, 1, 2, 3}


def test_flight_cannot_tell_a_vehicle_from_one_scaled_throughout():
    task = make_config("adapt", {"vehicle.drag.linear": [0, 0, 0]}).task
    variation = task.reset(Random(Seed())).drone.variation
    scaled = {
        name: 1.2 * (1 + getattr(variation, name)) - 1 for name in ("mass", "inertia", "thrust", "torque")
    }
    start = MultirotorState(Body(body_rate=Vector(1.0, 2.0, 3.0)), Vector(0.6, 0.7, 0.5, 0.8))
    one, other = (
        each.apply(task.vehicle).step(start, start.rotor_speeds, ZERO, 0.01)
        for each in (variation, variation._replace(**scaled))
    )
    np.testing.assert_allclose(jax.tree.leaves(one), jax.tree.leaves(other), atol=1e-5)


def test_the_sparse_reward_pays_only_at_the_goal_and_is_not_for_bptt():
    with pytest.raises(InputError, match="gradients"):
        make_config("adapt", {"task.sparse": True})
    task = make_config("adapt", {"task.sparse": True}, "ppo").task
    state = task.reset(Random(Seed()))
    paid = [task.rewards(state, ZERO, state._replace(body=Body(Vector(x, 0.0, 0.0)))) for x in (0.19, 0.21)]
    assert paid == [{"goal": 1}, {"goal": 0}]


@pytest.mark.slow
def test_the_extractor_flies_on_its_estimate_and_remembers_between_steps(brief):
    run = brief("adapt", 400, "extractor")
    result, controller, task = evaluated(run), run.controller(), run.config.task
    assert result["policy"]["success_rate"] > 0.8
    errors, guessing = result["network"]["estimate_error"], result["network"]["guessing_error"]
    assert len(errors) == 15 and errors["mass"] < 0.85 * guessing["mass"]

    # The same readings from two different vehicles give the same command, which the teacher's do not.
    episode = episodes.start(task, Seed())
    drone = episode.state.drone
    drone = drone._replace(variation=drone.variation._replace(mass=0.9))
    heavier = episode._replace(state=episode.state | {"drone": drone})
    network = controller.policy.network
    features = [episodes.perceive(task, each).features(task) for each in (episode, heavier)]
    taught = [network.actor((), episodes.observe(told(task), each))[1] for each in (episode, heavier)]
    assert (features[0] == features[1]).all() and abs(taught[0] - taught[1]).max() > 0.05

    # What the actor is given is the estimate, and that depends on the steps before.
    memory, first = controller.policy(network.initial_memory(), features[0])
    np.testing.assert_allclose(
        first, network.actor((), np.hstack([features[0], memory.estimate]))[1], atol=1e-6
    )
    assert abs(controller.policy(memory, features[0])[0].estimate - memory.estimate).max() > 0.01


def test_the_extractor_needs_dynamics():
    with pytest.raises(InputError, match="dynamics"):
        make_config("hover", learner="extractor")


def test_designs_cover_raptors_ranges_and_all_can_hover():
    design = starts(make_config("adapt-any").task, 2000).state.design
    handling = jax.vmap(Handling.of_symmetric)(design)
    agility = design.arm * design.thrust_curve.sum() / design.inertia.x
    spans = (design.mass, 0.021, 4.9), (handling.thrust_to_weight, 1.5, 4.95), (agility, 42, 1190)
    for values, low, high in (
        *spans,
        (design.lag_falling, 0.03, 0.299),
        (design.yaw_per_thrust.y, 0.005, 0.0495),
    ):
        assert values.min() < low and values.max() > high
    thrusts = jax.vmap(type(design).thrusts)(design, handling.hover_speeds)
    np.testing.assert_allclose(thrusts.sum(), design.mass * 9.80665, rtol=1e-4)


def test_the_closed_form_handling_equals_the_general_one():
    vehicle = make_config(vehicle="x500").task.vehicle
    np.testing.assert_allclose(
        *(jax.tree.leaves(of(vehicle)) for of in (Handling.of, Handling.of_symmetric)), rtol=1e-4
    )


@pytest.mark.parametrize(("gain", "hover"), [(300.0, 0.8), (2500.0, 0.45)])
def test_sizing_finds_a_vehicles_gain_and_hover_command(gain, hover):
    def step(now, time):
        sizing, speeds = now
        command = mixed(Vector(hover, 20 / gain * jnp.sin(9 * time), 0.0, 0.0))
        speeds = low_pass(speeds, command, 0.06, 0.01)
        lift = 9.80665 * speeds.dot(speeds) / 4 / hover**2
        return (sizing.step(command, Vector(gain * efforts(speeds)[1], 0.0, 0.0), lift, 0.01), speeds), None

    first = settled((Sizing(), Vector(*[hover] * 4)))
    found = jax.lax.scan(step, first, jnp.arange(500) * 0.01)[0][0]
    assert float(found.gains.x * TYPICAL.x) == pytest.approx(gain, rel=0.05)
    assert float(found.hover) == pytest.approx(hover, rel=0.01)


@pytest.mark.slow
def test_one_small_policy_flies_vehicles_it_is_not_told_about():
    run, task = trained("adapt-any"), make_config("adapt-any").task
    assert make_config("adapt-any").untrained_policy().network.findings({})["weights"] <= 4200
    assert scored(run.config.task, run.controller())["success_rate"] > 0.95
    assert scored(task, task.baseline())["success_rate"] > 0.85

    assert not [name for name in run.pilot().inputs if name.startswith("design")]

    trained_with = {key: value for key, value in run.config.table().items() if key.startswith("task.")}
    # `predict` carries its memory, which stays sound far beyond the length of its training flights.
    settings = {"task.duration": 30.0, "task.designs.thrust_to_weight": (2.0, 3.0), "task.moving": 0.0}
    envs, pilot = (
        gymnasium.make_vec("airschool.gym:airschool/AdaptAny-v0", 16, settings=trained_with | settings),
        run.pilot(),
    )
    observations, _ = envs.reset(seed=0)
    for _ in range(3000):
        observations, _, _, truncated, info = envs.step(pilot.predict(observations))
    assert (truncated & info["is_success"]).mean() > 0.9


@pytest.mark.slow
def test_the_reports_show_the_estimate_around_a_fault_and_the_memory(brief, visit):
    assert "Estimated and true dynamics" in visit(render([brief("adapt", 400, "extractor")])).inner_text(
        "body"
    )
    assert "GRU" in visit(render([trained("adapt-any")])).inner_text("div.layers")
