import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import make_config, make_vehicle, trained

import airschool
from airschool import InputError
from airschool.core.random import Random
from airschool.core.sheets import Sheet
from airschool.drones.routes import columns, files
from airschool.rollout.evaluation import seed_of

DATA = Path(__file__).parent / "data"
TIMES = np.arange(0, 4.001, 0.002)


def route(tmp_path, text, speed=1.0, radius=0.1):
    (tmp_path / "path.csv").write_text(text, encoding="utf-8")
    return files.read(tmp_path / "path.csv", speed, radius)


def through(tmp_path, points, times=None, **options):
    header, rows = ("x,y,z", points) if times is None else ("t,x,y,z", np.column_stack([times, points]))
    lines = [",".join(f"{value:.6f}" for value in row) for row in rows]
    return route(tmp_path, "\n".join([header, *lines]), **options)


def case(name):
    return files.read(DATA / "paths" / name, speed=1.0, radius=0.1)


def circle(angles):
    return np.column_stack([np.sin(angles), np.cos(angles), np.ones_like(angles)])


def peak(path, order):
    """The greatest speed, acceleration or jerk."""
    return np.linalg.norm(path.table[:, order], axis=1).max()


def keeps_to_legs(path, points, radius=0.1, times=None):
    """Whether it is always near a leg and within 5 cm of its heights. With times, the leg then due."""
    points, positions = np.array(points, float), path.table[:, 0, None]
    first, last = points[:-1], points[1:]
    if times is not None:
        due = np.searchsorted(times[1:-1], np.arange(len(positions)) * 0.01)[:, None]
        first, last = first[due], last[due]
    along = last - first
    share = np.vecdot(positions - first, along) / (np.vecdot(along, along) + 1e-12)
    distance = np.linalg.norm(first + share.clip(0, 1)[..., None] * along - positions, axis=-1)
    beyond = abs(positions[..., 2] - (first + last)[..., 2] / 2) - abs(along[..., 2]) / 2
    return ((distance <= radius + 1e-4) & (beyond <= 0.05)).any(axis=1).all()


def wander(path, start, end, point):
    return abs(path.table[round(start * 100) : round(end * 100) + 1, 0] - point).max()


def test_a_long_leg_between_short_ones_is_flown_level_at_the_speed_asked_for():
    path = case("climb_then_go.csv")
    assert keeps_to_legs(path, [[0, 0, 0], [0, 0, 1], [20, 0, 1], [20, 0, 0]])
    assert path.duration == pytest.approx(24, abs=0.5)
    np.testing.assert_allclose(path.table[400:2000, 1], [[1, 0, 0]] * 1600, atol=0.01)


def test_a_square_keeps_to_its_sides():
    assert keeps_to_legs(case("square.csv"), [[0, 0, 2], [10, 0, 2], [10, 10, 2], [0, 10, 2], [0, 0, 2]])


def test_a_pause_holds_still():
    path = case("pause.csv")
    assert path.duration == 14 and wander(path, 2, 12, [0, 0, 1]) < 1e-6
    assert abs(path.table[200:1201, 1:]).max() < 1e-5


@pytest.mark.parametrize("name", ["time_t.csv", "time_elapsed_time.csv", "timestamp_xyz.csv", "tum.txt"])
def test_a_sampled_circle_keeps_its_times_whatever_they_are_called(name):
    path = case(name)
    np.testing.assert_allclose(path.table[:, 0], circle(0.628 * np.linspace(0, 10, 1001)), atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(path.table[:, 1], axis=1), 0.628, atol=0.005)


def test_a_jump_between_polynomials_is_refused_with_its_remedy():
    with pytest.raises(InputError, match=r"piece 2 starts 0.35 m .* to 0.000, 0.000, 0.000, or add a piece"):
        case("jump.csv")


@pytest.mark.parametrize("seed", range(20))
def test_any_waypoints_are_kept_to_and_can_be_flown(seed, tmp_path):
    random = np.random.default_rng(seed)
    radius, speed = random.choice([0.02, 0.1, 0.5]), random.uniform(0.5, 3)
    # Legs of 1 cm to 10 m. Some are level or upright, some repeat a point, go straight on, or turn back.
    legs = random.normal(size=(8, 3)) * (random.random((8, 3)) < 0.6) * 10 ** random.uniform(-2, 0.8, (8, 1))
    legs[1], legs[4], legs[6] = legs[0] * 0.3, -legs[3], 0.0
    points = np.vstack([[0, 0, 1], legs]).cumsum(axis=0)
    lengths = np.linalg.norm(legs, axis=1)
    times = np.append(0, np.cumsum(0.3 + (lengths / 2 + lengths**0.5) * random.uniform(1, 3, 8))).round(2)

    paced = through(tmp_path, points, speed=speed, radius=radius)
    assert keeps_to_legs(paced, points, radius)
    assert peak(paced, 1) < 1.15 * speed and peak(paced, 2) < 5 and peak(paced, 3) < 50
    assert all(np.linalg.norm(paced.table[:, 0] - point, axis=1).min() <= radius for point in points)

    timed = through(tmp_path, points, times, radius=radius)
    assert keeps_to_legs(timed, points, radius, times)
    np.testing.assert_allclose(timed.table[(times * 100).round().astype(int), 0], points, atol=0.003)
    assert all(
        wander(timed, *times[leg : leg + 2], points[leg]) < 1e-4 for leg in np.flatnonzero(lengths == 0)
    )
    timed.check(make_vehicle())

    for table in paced.table, timed.table:
        assert abs(table[[0, -1], 1:]).max() < 1e-4
        # Each derivative is that of the one before.
        means = (table[1:, 1:3] + table[:-1, 1:3]) / 2
        np.testing.assert_allclose(np.diff(table[:, :2], axis=0) / 0.01, means, atol=0.02)


@pytest.mark.parametrize("count", [12, 60, 6000])
def test_waypoints_that_are_close_together_are_not_slowed_down(count, tmp_path):
    path = through(tmp_path, circle(np.linspace(0, 2 * np.pi, count)).round(3))
    assert path.duration == pytest.approx(7.7, abs=0.1) and peak(path, 2) < 2


def test_a_slow_leg_after_a_fast_one_is_not_overshot(tmp_path):
    path = through(tmp_path, [[0, 0, 1], [10, 0, 1], [11, 0, 1]], [0, 4, 14])
    assert path.table[:, 1, 0].min() > -0.01


def test_a_pause_whose_ends_differ_a_little_does_not_wander(tmp_path):
    path = through(tmp_path, [[0, 0, 0], [2, 0, 1], [2.01, 0, 1], [1, 3, 1]], [0, 2, 12, 15])
    assert wander(path, 2, 12, [2.005, 0, 1]) < 0.015


@pytest.mark.parametrize("interval", [0.01, 0.1])
def test_samples_that_stop_dead_for_a_pause_hold_still_and_can_be_flown(interval, tmp_path):
    times = np.arange(0, 8.001, interval)
    points = circle(times - (times - 3).clip(0, 2))
    path = through(tmp_path, points, times)
    path.check(make_vehicle())
    assert (
        keeps_to_legs(path, points[:: round(0.1 / interval)])
        and wander(path, 3, 5, circle(np.array([3.0]))) < 1e-5
    )
    np.testing.assert_allclose(path.table[:200, 0], circle(np.arange(200) * 0.01), atol=0.002)


def test_samples_with_a_gap_and_uneven_spacing_keep_to_their_legs_and_times(tmp_path):
    times = np.unique(np.random.default_rng(0).integers(0, 800, 200)) / 100
    times = times[(times < 3) | (times > 5.5)] - times[0]
    path = through(tmp_path, circle(times).round(3), times)
    assert keeps_to_legs(path, circle(times), times=times) and peak(path, 2) < 5
    np.testing.assert_allclose(path.table[(times * 100).round().astype(int), 0], circle(times), atol=0.01)


def test_the_steps_of_a_slow_rounded_path_are_not_taken_for_pauses(tmp_path):
    times = np.arange(0, 5, 0.01)
    assert peak(through(tmp_path, circle(times * 0.02).round(2), times), 2) < 1


@pytest.mark.parametrize(
    ("header", "second", "metre", "origin"),
    [
        *(
            (f"{name},x,y,z", 1, 1, 0)
            for name in ("sec", "sim_time", "Elapsed (s)", "SimTime", "stamp", "ts")
        ),
        ("t_ms,x_mm,y_mm,z_mm", 1e3, 1e3, 0),
        ("Time [µs],X [cm],Y [cm],Z [cm]", 1e6, 100, 0),
        ("time in min,pos.x (ft),pos.y (ft),pos.z (ft)", 1 / 60, 1 / 0.3048, 0),
        ("#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m]", 1e9, 1, 1.4e9),
        *(("timestamp,tx,ty,tz", second, 1, 1.7e9) for second in (1, 1e3, 1e6, 1e9)),
        ("%time,field.pose.position.x,field.pose.position.y,field.pose.position.z", 1e9, 1, 1.7e9),
    ],
)
def test_times_and_positions_are_read_in_the_units_of_their_columns(header, second, metre, origin, tmp_path):
    rows = [[(origin + time) * second, x * metre, 0, metre] for time, x in ((0, 0), (3, 2))]
    path = route(tmp_path, "\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    np.testing.assert_allclose(path.table[[0, 300], 0], [[0, 0, 1], [2, 0, 1]], atol=1e-5)
    assert path.duration == 3


@pytest.mark.parametrize(
    "text",
    [
        "t (s) x (cm) y (cm) z (cm)\n0 0 0 100\n3 200 0 100",
        "5 0 0 1 0 0 0 1\n8 2 0 1 0 0 0 1",
        "sec,nanosec,x,y,z\n7,500000000,0,0,1\n10,500000000,2,0,1",
        "timestamp,t,x,y,z\n5000000,0,0,0,1\n8000000,3,2,0,1",
        ",t,x,y,z,vx,qw,yaw,speed,name\n0,0,0,0,1,0,1,0,0,start\n1,3,2,0,1,0,1,0,0,end",
        "t,x,y,z,ignore_foo\n0,0,0,1,5\n3,2,0,1,7",
        "time_s,target_x_m,x_m,y_m,z_m,vx_m_per_s,rate_x_rad_per_s,reward\n0,9,0,0,1,0,0,1\n3,9,2,0,1,0,0,1",
    ],
)
def test_well_known_layouts_and_extra_columns_are_read(text, tmp_path):
    path = route(tmp_path, text)
    np.testing.assert_allclose(path.table[[0, -1], 0], [[0, 0, 1], [2, 0, 1]], atol=1e-5)
    assert path.duration == 3


@pytest.mark.parametrize(
    "text",
    [
        "0,0,1\n2,0,1\n2,0,1\n2,1,2",
        "My path\nZ;Y;X\n1;0;0\n1,0;0;2\n\n2;1;2",
        "t x y z\n5 0 0 1\n8 2 0 1\n11 2 1 2",
    ],
)
def test_waypoints_are_passed_in_order_from_rest_to_rest(text, tmp_path):
    table = route(tmp_path, text).table
    nearest = [np.linalg.norm(table[:, 0] - point, axis=1) for point in ([0, 0, 1], [2, 0, 1], [2, 1, 2])]
    assert max(map(min, nearest)) < 0.05 and nearest[0].argmin() < nearest[1].argmin() < nearest[2].argmin()
    assert abs(table[[0, -1], 1]).max() < 1e-3 and (text[0] != "t" or nearest[1].argmin() == 300)


EUROC = "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m]"
EUROC_ATTITUDE = ",q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z []"
EUROC_STATE = "".join(
    f", {name}_{axis} [{unit}]"
    for name, unit in (("v_RS_R", "m s^-1"), ("b_w_RS_S", "rad s^-1"), ("b_a_RS_S", "m s^-2"))
    for axis in "xyz"
)


@pytest.mark.parametrize(
    ("header", "others"),
    [
        (EUROC, ""),
        (EUROC + EUROC_ATTITUDE, ",1,0,0,0"),
        (EUROC + EUROC_ATTITUDE + EUROC_STATE, ",1" + ",0" * 12),
        ("# timestamp[ns],tx,ty,tz,qw,qx,qy,qz", ",1,0,0,0"),
        ("", ",1" + ",0" * 12),
    ],
)
def test_euroc_files_keep_every_nanosecond(header, others, tmp_path):
    stamps = [0, 1, 5_000_003, 3_000_000_007]
    lines = [f"{1403715524907143169 + stamp},{x},0,1{others}" for x, stamp in enumerate(stamps)]
    (tmp_path / "data.csv").write_text("\n".join([header, *lines]))
    rows = columns.read(Sheet(tmp_path / "data.csv"), tmp_path / "data.csv")
    assert (rows.times * 1e9).round().tolist() == stamps and rows.points[3].tolist() == [3, 0, 1]


def recording(noise=0.0):
    """A circle at 100 Hz, with a gap."""
    times = np.delete(np.arange(2001) * 0.01, slice(900, 930))
    return times, circle(times / 2) + np.random.default_rng(0).normal(0, noise, (len(times), 3))


def tum(tmp_path, times, points, header=""):
    lines = [
        f"{1.3e9 + t:.4f} {x:.4f} {y:.4f} {z:.4f} 0 0 0 1" for t, (x, y, z) in zip(times, points, strict=True)
    ]
    return route(tmp_path, "\n".join([header, *lines]))


def off_circle(path):
    return abs(path.table[:, 0] - circle(np.arange(2001) * 0.005)).max()


@pytest.mark.parametrize(
    "header",
    [
        "# ground truth trajectory\n# file: 'a.bag'\n# timestamp tx ty tz qx qy qz qw",
        "# format: timestamp tx ty tz qx qy qz qw",
        "# recorded by the lab on the second of May",
    ],
)
def test_comments_above_a_tum_trajectory_do_no_harm(header, tmp_path):
    assert off_circle(tum(tmp_path, *recording(), header)) < 0.002


def test_a_recording_may_repeat_a_time_now_and_then_but_not_often(tmp_path):
    times, points = recording()
    times[500] = times[499]
    with pytest.warns(UserWarning, match="time of the row before are passed over: 1 "):
        assert off_circle(tum(tmp_path, times, points)) < 0.002
    with pytest.raises(InputError, match="must rise"):
        tum(tmp_path, times.round(1), points)


@pytest.mark.parametrize(
    ("noise", "note", "error"), [(0.001, "stray.*: 3 of", 0.005), (0.04, "cm of noise", 0.05)]
)
def test_noise_and_stray_rows_are_removed_but_a_jump_is_refused(noise, note, error, tmp_path):
    times, points = recording(noise)
    points[[300, 700, 701]] += 0.6
    with pytest.warns(UserWarning, match=note):
        path = tum(tmp_path, times, points)
    path.check(make_vehicle())
    assert off_circle(path) < error
    points[1200:] += 0.6
    with pytest.raises(InputError, match="jumps or turns too sharply"):
        tum(tmp_path, times, points)


def test_map_coordinates_are_taken_from_the_first_row(tmp_path):
    times, points = recording()
    with pytest.warns(UserWarning, match="map coordinates"):
        path = tum(tmp_path, times, points + np.array([458074.6, 5429380.2, 162.9]))
    np.testing.assert_allclose(path.table[-1, 0], points[-1] - points[0], atol=0.001)


def test_rounded_samples_give_smooth_derivatives(tmp_path):
    table = route(
        tmp_path,
        "time,p_x,p_y,p_z,other\n"
        + "".join(f"{t:.3f},{np.sin(2 * t):.4f},0,1,\n" for t in sorted([*TIMES, TIMES[500]])),
    ).table
    times = TIMES[::5]
    np.testing.assert_allclose(table[:, 1, 0], 2 * np.cos(2 * times), atol=0.01)
    np.testing.assert_allclose(table[20:-20, 2, 0], -4 * np.sin(2 * times[20:-20]), atol=0.05)


def test_crazyswarm_pieces_are_in_their_own_time_lowest_power_first(tmp_path):
    header = ",".join(
        ["duration", *(f"{axis}^{power}" for axis in ("x", "y", "z", "yaw") for power in range(8))]
    )
    rows = [[1, 0, 0, 0.5, *[0] * 29], [2, 0.5, 1, 0.5, *[0] * 29]]
    table = route(tmp_path, header + ",\n" + "".join(",".join(map(str, row)) + ",\n" for row in rows)).table
    times = np.arange(301) * 0.01
    np.testing.assert_allclose(
        table[:, :3, 0], np.column_stack([times**2 / 2, times, 0 * times + 1]), atol=1e-5
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,0,0,1\n1,1,0,1", "no header"),
        ("t,x,y,z\n0,0,0,1\n5000,1,0,1", "as in t_ms"),
        ("t,x,y,z\n00:00,0,0,1\n00:05,1,0,1", "numbers of seconds"),
        *(
            (f"x,y,z,{name}\n0,0,1,2\n1,0,1,5", f"not understood: '{name}'.*name it t")
            for name in ("zeit", "speed", "hold_time", "duration", "dt", "frame", "controller_time", "s")
        ),
        ("t,x,y,z,wait\n0,0,0,1,2\n3,1,0,1,0", "not understood: 'wait'"),
        (",x,y,z\n0.0,0,0,1\n2.5,1,0,1", "not understood"),
        ("x,y,z\n0,0,0,1\n3,1,0,1", "4 columns and 3 names"),
        ("t,stamp,x,y,z\n0,0,0,0,1\n1,7,1,0,1", "differ"),
        ("x,y,z,px,py,pz\n0,0,1,0,0,0\n1,0,1,0,0,0", "both as"),
        ("x_cm,y_cm,z\n0,0,1\n100,0,1", "only some"),
        ("x_yd,y_yd,z_yd\n0,0,1\n1,0,1", "as in x_mm"),
        ("# units: cm\nx,y,z\n0,0,100\n100,0,100", "speaks of cm"),
        ("duration,x^0,x^8\n1,0,1", "not understood: 'x.8'"),
        ("name,x,y,z\na,0,0,1\nb,1,0,1\nTotal,1,0,2", "line 4 sums up"),
        ("0,0,1\n0,0,1", "different points"),
        ("0,0,1\n5000,0,1", "task.speed"),
        ("t,x,y,z\n0,0,0,1\n2,0,0,1\n2.01,1,0,1\n4,1,0,1", "jumps or turns too sharply at [12]"),
        ("t,x,y,z\n0,0,0,1\n0,1,0,1", "must rise"),
        ("x,y,z\n0,0,1\n1,,1\n2,2,2", "blank"),
        ("0,0,1\n#DIV/0!,1,1\n2,2,2", "line 2 has"),
        ("x,y,z\nmm,mm,mm\n0,0,1\n2,2,2", "second header"),
        ("t,x,y,z\n0,0,0,1\n1,9,0,1", "beyond the vehicle"),
    ],
)
def test_a_path_that_is_unclear_or_too_hard_is_refused_before_training(text, cause, tmp_path):
    (tmp_path / "path.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        airschool.train("track", settings={"task.path": str(tmp_path / "path.csv")}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_trained_policy_is_not_scored_on_a_new_path_that_is_beyond_its_vehicle(tmp_path):
    (tmp_path / "path.csv").write_text("t,x,y,z\n0,0,0,1\n1,9,0,1")
    for action in trained("track").evaluate, trained("track").fly:
        with pytest.raises(InputError, match=r"beyond the vehicle: at .* more time"):
            action(settings={"task.path": str(tmp_path / "path.csv")})


@pytest.mark.parametrize(
    "text",
    ["x,y,z,foo\n0,0,1,5\n2,0,1,7", "x,y,z,sim_time\n0,0,1,0\n2,0,1,9000", "x,y,z,foo\n0,0,1,a\n2,0,1,b"],
)
def test_an_earlier_run_opens_though_its_file_would_now_be_refused(text, tmp_path):
    folder = shutil.copytree(DATA / "released" / "track", tmp_path / "run")
    (folder / "files").mkdir()
    (folder / "files" / "task.path").write_text(text)
    described = json.loads((folder / "run.json").read_text())
    described["settings"]["task.path"] = "gone.csv"
    (folder / "run.json").write_text(json.dumps(described))
    with pytest.warns(UserWarning, match="a new run would refuse"):
        task = airschool.load(folder).controller().task
    np.testing.assert_allclose(task.route.table[-1, 0], [2, 0, 1], atol=1e-5)


def test_the_clock_of_a_long_path_does_not_drift():
    task = make_config("track", {"task.path": str(DATA / "paths" / "pause.csv")}).task

    def clock_after_100_steps(seed):
        state = task.reset(Random(seed))
        state |= {"path": state.path.later(1500.0)}
        command = task.drone.handling.hover_speeds

        def step(path, _):
            return task.step(state | {"path": path}, command, Random(seed)).path, None

        return jax.lax.scan(step, state.path, length=100)[0].time

    assert jax.jit(clock_after_100_steps)(seed_of(0, 0)) == pytest.approx(1501, abs=3e-4)


def test_a_misspelt_path_is_not_taken_for_a_file():
    with pytest.raises(InputError, match="figure-eight"):
        make_config("track", {"task.path": "figure-eigth"})


@pytest.mark.slow
def test_a_run_follows_the_path_and_keeps_its_own_copy(tmp_path):
    (tmp_path / "path.csv").write_text("0,0,1\n1,0,1.5\n1,1,1\n0,0,1\n")
    settings = {
        "task.path": str(tmp_path / "path.csv"),
        "learner.iterations": 250,
        "learner.quick_compile": True,
    }
    airschool.train("track", settings=settings, out=tmp_path / "run")
    (tmp_path / "path.csv").unlink()
    run = airschool.load((tmp_path / "run").rename(tmp_path / "moved"))
    flight = run.fly()
    assert run.kept("evaluation")["policy"]["success_rate"] > 0.9
    assert flight["z_m"][200:].max() == pytest.approx(flight["target_z_m"].max(), abs=0.05) and flight[
        "target_z_m"
    ].max() == pytest.approx(1.5, abs=0.05)
