import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import block, make_config, make_vehicle, scored
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

import airschool
from airschool import InputError
from airschool.control import mellinger
from airschool.core.random import Random, Seed
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, ZERO, Vector
from airschool.learners.optimiser import Adam
from airschool.learners.retries import KEPT, Retries
from airschool.learners.soap import Soap
from airschool.pictures.charts import COLOURS
from airschool.pictures.view import HEAT
from airschool.report.page import render
from airschool.tasks.racing import controls, judge, planning
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import MultirotorState
from airschool.worlds import course as courses

STRAIGHT = "start = [0, 0, 0]\n[[gate]]\nposition = [2, 0, 1]\nyaw = 0\n"


def course_file(folder, text):
    (folder / "course.toml").write_text(text)
    return {"task.course": str(folder / "course.toml")}


def test_a_course_brings_its_vehicle_and_settings_and_the_user_outranks_it():
    config = make_config("race", {"task.course": "split-s", "task.rate": 100})
    assert (config.vehicle.name, config.task.commanded, config.task.rate) == ("racer-split-s", "rates", 100)
    assert config.task.legs == 20 and make_config("race", vehicle="crazyflie").vehicle.name == "crazyflie"


def test_a_courses_vehicle_file_is_found_beside_it(tmp_path):
    (tmp_path / "mine.toml").write_text(make_config(vehicle="x500").vehicle.toml())
    assert (
        make_config("race", course_file(tmp_path, 'Vehicle = "mine.toml"\n' + STRAIGHT)).vehicle.name
        == "x500"
    )


def test_the_attitude_loop_at_10_ms_follows_the_firmware_at_2_ms():
    vehicle, wanted = make_vehicle(preset="crazyflie-lsy"), (0.5, -0.3, 0.2)
    start = MultirotorState(Body(), Vector(*[0.75] * 4))
    step = jax.jit(lambda state, motors: vehicle.step(state, Vector(*motors), ZERO, 0.002))
    goal, exact, last = Rotation.from_euler("xyz", wanted).as_matrix(), start, np.zeros(3)
    for _ in range(100):
        now, rate = (
            Rotation.from_quat(exact.body.quaternion, scalar_first=True).as_matrix(),
            np.array(exact.body.body_rate.parts),
        )
        error = (goal.T @ now - now.T @ goal)[[2, 0, 1], [1, 2, 0]]
        counts = (
            -error * [70e3, 70e3, 60e3] - rate * [20e3, 20e3, 12e3] - (rate - last) / 0.002 * [200, 200, 0]
        )
        shares = counts.clip(-32e3, 32e3) * [0.5, 0.5, 1] @ [[-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]]
        thrusts = (65535 * 0.5 / 0.8 + shares).clip(7000, 65535) / 65535 * 0.2
        exact, last = step(exact, (0.00679 + np.sqrt(0.00679**2 + 4 * 0.20679 * thrusts)) / 2 / 0.20679), rate

    def coarse(_, state):
        motors = mellinger.motors(vehicle, state, Quaternion.from_euler_angles(*wanted), 0.5, 0.01)
        return vehicle.step(state, motors, ZERO, 0.01)

    angles = jax.lax.fori_loop(0, 20, coarse, jax.tree.map(jnp.float32, start)).body.quaternion.euler_angles()
    assert angles.parts == pytest.approx(np.array(exact.body.quaternion.euler_angles().parts), abs=0.015)
    assert angles.x > 0.3


def test_a_tilt_in_a_turned_frame_points_the_same_way_in_the_world():
    view = Quaternion.about(UP, 2.0)
    turned = Quaternion.from_euler_angles(*controls.turned(Vector(0.4, -0.7, 0.3, 0.5), view)[:3])
    meant = view.to_world(Quaternion.from_euler_angles(0.4, -0.7, 0.0).axes()[2])
    assert np.array(turned.axes()[2].parts) == pytest.approx(np.array(meant.parts), abs=2e-3)


def test_a_plan_is_the_minimum_snap_path_through_its_waypoints():
    course = courses.read("lsy")[0]
    generator = np.random.default_rng(0)
    guess = planning._Guess(generator.normal(0, 0.2, (4, 3)), generator.normal(-0.5, 0.2, (4, 2)))
    ends, durations = jax.jit(lambda guess: planning._ends(course, guess))(guess)
    times = np.cumsum([0.0, *durations.tolist()])
    # Where a derivative is free, the one that is its complement to the 7th must vanish.
    still = [(order, np.zeros(3)) for order in (1, 2, 4)], [(order, np.zeros(3)) for order in (4, 5, 6)]
    spline = make_interp_spline(times, np.vstack([ends[:, 0], ends[-1, 4]]), k=7, bc_type=still)
    plan = jax.jit(lambda guess: planning._plan(course, guess, np.zeros(4)))(guess)
    rows = np.linspace(times[:-1:2], times[2::2], planning.ROWS, axis=1)
    np.testing.assert_allclose(plan.table[:, :, 0], spline(rows), atol=0.005)
    np.testing.assert_allclose(plan.table[:, :, 1], spline(rows, 1), atol=0.05)


@pytest.mark.parametrize(
    ("start", "end", "passes", "struck"),
    [
        ((1.9, 0.0, 1.0), (2.1, 0.0, 1.0), True, None),
        ((2.1, 0.0, 1.0), (1.9, 0.0, 1.0), False, None),
        ((1.9, 0.6, 1.0), (2.1, 0.6, 1.0), False, None),
        ((1.7, 0.28, 1.0), (2.3, 0.28, 1.0), False, "hit_gate_1"),
        ((1.9, 0.17, 1.0), (2.0, 0.17, 1.0), True, "hit_gate_1"),
        ((0.7, 0.0, 1.0), (1.3, 0.0, 1.0), False, "hit_pole_1"),
        ((0.4, 0.0, 0.1), (0.4, 0.0, 0.0), False, "hit_floor"),
        ((0.0, 0.0, 0.0), (0.01, 0.0, 0.0), False, None),
    ],
)
def test_the_judge(start, end, passes, struck, tmp_path):
    task = make_config("race", course_file(tmp_path, STRAIGHT + "[[pole]]\nposition = [1, 0]")).task
    state = task.reset(Random(Seed()))
    before, after = (state | {"body": Body(Vector(*place))} for place in (start, end))
    verdict = judge.judged(task.layout, task.hull, before, after, lenient=False)
    assert (verdict.passes, [*judge.hazards(task.layout), None][verdict.struck]) == (passes, struck)


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ('vehicle = "x500"\n' + STRAIGHT, {}, "open only 0.4 m"),
        ('vehicle = "x500"\n' + STRAIGHT, {"task.control": "attitude"}, "gains are the Crazyflie's"),
        (STRAIGHT + "[[pole]]\nposition = [2, 0]\nradius = 0.2", {}, "No way was found to fly leg 1"),
        (STRAIGHT + '[task]\ncourse = "lsy"', {}, "cannot name another"),
    ],
)
def test_a_course_that_cannot_be_flown_is_refused(text, settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        make_config("race", course_file(tmp_path, text) | settings).check()


def test_soap_ends_far_nearer_than_adam_on_correlated_inputs():
    generator = np.random.default_rng(0)
    skew = np.linalg.qr(generator.normal(size=(6, 6)))[0] * np.geomspace(1, 0.03, 6)
    batches = np.float32(generator.normal(size=(1500, 8, 6)) @ skew.T)
    first = {"weights": np.float32(generator.normal(size=(6, 3)))}

    def error(optimiser):
        def update(now, given):
            batch, rate = given
            gradient = jax.grad(lambda each: jnp.sum((batch @ each["weights"]) ** 2))(now[0])
            return optimiser.descend(now[0], gradient, now[1], rate), None

        rates = np.linspace(0.02, 0, 1500, dtype=np.float32)
        return abs(
            jax.lax.scan(update, (first, optimiser.init(first)), (batches, rates))[0][0]["weights"]
        ).max()

    assert error(Soap()) < error(Adam()) / 3
    unmoved, _ = Soap().descend(first, {"weights": first["weights"] * np.nan}, Soap().init(first), 0.1)
    assert (unmoved["weights"] == first["weights"]).all()


def test_failed_starts_and_only_those_are_flown_again():
    seeds, fresh = (Seed.drawn(np.random.default_rng(seed), (2 * KEPT // 4,)) for seed in (0, 1))
    failed = np.arange(len(seeds.low)) % 3 == 0
    retries = jax.tree.map(jnp.asarray, Retries.none())
    assert not retries.among(fresh, 0.25)[1].any()
    chosen, again = retries.with_failures(seeds, failed).among(fresh, 0.25)
    assert again.mean() == 0.25 and np.isin(chosen.low[again], seeds.low[failed]).all()
    assert (chosen.low[~again] == fresh.low[~np.asarray(again)]).all()


@pytest.mark.slow
def test_the_manuals_course_is_learned_and_beats_the_baseline(tmp_path, visit):
    settings = course_file(tmp_path, block("racing.md", "toml")) | {
        "learner.iterations": 700,
        "practice.coach.guided": 0.3,
    }
    airschool.train("race", settings=settings, out=tmp_path / "run")
    (tmp_path / "course.toml").unlink()  # The run has its own copy.
    scores = airschool.load(tmp_path / "run").evaluate(episodes=200)
    assert scores["policy"]["success_rate"] > 0.9 and scores["baseline"]["success_rate"] > 0.9
    assert scores["policy"]["split_1"] < scores["policy"]["time"] < 0.9 * scores["baseline"]["time"]
    page = render([airschool.load(tmp_path / "run")])
    assert all(COLOURS[colour] in page for colour in HEAT) and "Baseline: " in visit(page).inner_text(
        ".replay"
    )


@pytest.mark.slow
def test_the_baseline_finishes_the_split_s_within_its_rates():
    config = make_config("race", {"task.course": "split-s"})
    score = scored(config.task, config.baseline({}), 4)
    assert score["success_rate"] == 1 and 17.56 < score["time"] < 26
