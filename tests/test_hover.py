"""The default recipe and the baseline, held to what the README promises."""

import jax
import numpy as np
import pytest
from conftest import ROUGH
from helpers import MULTIROTORS, hovering, make_config, ring

import airschool
from airschool.core.vector import Vector


@pytest.mark.parametrize("vehicle", ["crazyflie", "crazyflie-brushless", "racer-5in", "x500"])
@pytest.mark.slow
def test_the_recipe_and_the_baseline_hover_every_preset(vehicle, tmp_path):
    result = airschool.train("hover", vehicle=vehicle, seed=1, out=tmp_path).evaluate(seed=7)
    assert result["policy"]["success_rate"] >= 0.96 and result["policy"]["final_error"] <= 0.01
    assert result["baseline"]["success_rate"] >= 0.91 and result["baseline"]["final_error"] <= 0.015


@pytest.mark.slow
def test_a_users_hexacopter_needs_no_tuning(tmp_path):
    rotors = "".join(
        f'[[rotor]]\nposition = {np.array(rotor["position"]).tolist()}\nspin = "{rotor["spin"]}"\n'
        for rotor in ring(6, 0.3)
    )
    file = tmp_path / "hexacopter.toml"
    file.write_text(
        "mass = 3.0\ninertia = [0.05, 0.05, 0.09]\n[motor]\n"
        f"thrust = [0, 1, 12]\ntorque_per_thrust = 0.02\nlag = [0.04, 0.08]\n{rotors}"
    )
    run = airschool.train("hover", vehicle=file, settings=ROUGH, out=tmp_path / "run")
    file.unlink()
    result = airschool.load(run.path).evaluate()
    assert min(result["policy"]["success_rate"], result["baseline"]["success_rate"]) >= 0.91


@pytest.mark.parametrize(
    "preset", [name for name in MULTIROTORS if name not in ("phantom", "racer-split-s")]
)  # They have no lag.
def test_a_rate_step_does_not_ring(preset):
    task = make_config(vehicle=preset).task
    vehicle, loop = task.vehicle, task.drone.rate_loop()

    def step(state, _):
        command = loop.command(
            vehicle.gravity, Vector(1.0, 0.0, 0.0) - state.body.body_rate, state.rotor_speeds
        )
        return vehicle.step(state, command, state.body.velocity, 0.01), state.body.body_rate.x

    rate = jax.lax.scan(step, hovering(vehicle), length=60)[1]
    assert rate.max() < 1.25
    assert rate[rate.argmax() :].min() > 0.95 and rate[-1].item() == pytest.approx(1, abs=0.005)


def test_the_policy_survives_conditions_it_never_met(hover_run):
    harsh = {
        "task.delay": 0.02,
        "task.wind.speed": 2.0,
        "vehicle.mass": 0.032,
        "vehicle.motor.lag": [0.06, 0.1],
    }
    assert hover_run.evaluate(settings=harsh)["policy"]["success_rate"] > 0.9


def test_changed_conditions_change_the_world_and_not_the_controllers(hover_run):
    flight, heavier = hover_run.fly(), hover_run.fly(settings={"vehicle.mass": 0.035})
    assert heavier["motor_1"][0] == flight["motor_1"][0]
    assert heavier["motor_1"][-100:].mean() == pytest.approx(
        flight["motor_1"][-100:].mean() * (35 / 31.8) ** 0.5, rel=0.02
    )


def test_an_episode_depends_on_its_seed_alone(hover_run):
    first, again, other = (hover_run.fly(seed) for seed in (42, 42, 43))
    assert all((first[name] == again[name]).all() for name in first)
    assert first["x_m"][0] != other["x_m"][0]
    assert hover_run.evaluate(1, 42)["policy"]["mean_return"] == pytest.approx(
        first["reward"].sum(), rel=1e-3
    )
