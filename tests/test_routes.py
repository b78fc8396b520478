import numpy as np
import pytest
from helpers import make_config

import airschool
from airschool import InputError
from airschool.drones import route_files

TIMES = np.arange(0, 4.001, 0.002)


def route(tmp_path, text):
    (tmp_path / "path.csv").write_text(text)
    return route_files.read(tmp_path / "path.csv", speed=1.0)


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
    assert max(map(min, nearest)) < 0.01 and nearest[0].argmin() < nearest[1].argmin() < nearest[2].argmin()
    assert abs(table[[0, -1], 1]).max() < 1e-3 and (text[0] != "t" or nearest[1].argmin() == 300)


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
        ("t_ms,x,y,z\n0,0,0,1\n1000,1,0,1", "in seconds"),
        ("t,x,y,z\n0,0,0,1\n0,1,0,1", "must rise"),
        ("x,y,z\n0,0,1\n1,,1\n2,2,2", "blank"),
        ("0,0,1\n#DIV/0!,1,1\n2,2,2", "line 2 has"),
        ("x,y,z\nmm,mm,mm\n0,0,1\n2,2,2", "second header"),
        ("t,x,y,z\n0,0,0,1\n1,9,0,1", "beyond the vehicle"),
    ],
)
def test_a_path_that_is_unclear_or_too_hard_is_refused_before_training(text, cause, tmp_path):
    (tmp_path / "path.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        airschool.train("track", settings={"task.path": str(tmp_path / "path.csv")}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_misspelt_path_is_not_taken_for_a_file():
    with pytest.raises(InputError, match="figure-eight"):
        make_config("track", {"task.path": "figure-eigth"})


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
    assert (
        flight["z_m"][200:].max() == pytest.approx(flight["target_z_m"].max(), abs=0.05)
        and flight["target_z_m"].max() >= 1.5
    )
