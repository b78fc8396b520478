import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import make_config, make_vehicle

import airschool
from airschool import InputError
from airschool.drones.routes import files
from airschool.drones.routes.missions import geodesy

pytestmark = pytest.mark.filterwarnings("ignore:.*(task.speed is used|passed over)")

DATA = Path(__file__).parent / "data"
WAYPOINT, LOITER, RETURN, LAND, TAKEOFF, SPLINE, DELAY, JUMP, SPEED = 16, 19, 20, 21, 22, 82, 93, 177, 178
PX4, ARDUPILOT = 12, 3
HOME = [45.0, 7.0, 300.0]
NORTH, EAST = 111131.78, 78846.84  # m in a degree at that latitude


def item(command, *parameters, at=None, height=0.0, frame=3):
    """`at` is metres north and east of home."""
    place = [HOME[0] + at[0] / NORTH, HOME[1] + at[1] / EAST] if at else [0, 0]
    return {
        "type": "SimpleItem",
        "command": command,
        "frame": frame,
        "params": [*parameters, *[0] * (4 - len(parameters)), *place, height],
    }


def plan(*items, **changes):
    mission = {"items": items, "plannedHomePosition": HOME, "hoverSpeed": 5, "firmwareType": PX4}
    return json.dumps({"fileType": "Plan", "mission": mission | changes}, indent=1)


def waypoints(*items, home=HOME):
    rows = [[0, 1, 0, WAYPOINT, 0, 0, 0, 0, *home, 1]]
    rows += [[row, 0, it["frame"], it["command"], *it["params"], 1] for row, it in enumerate(items, 1)]
    return "QGC WPL 110\n" + "".join("\t".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def read(text, speed=1.0):
        (tmp_path / "mission").write_text(text, encoding="utf-8", newline="")
        return files.read(tmp_path / "mission", speed, 0.1)

    return read


def distances(route, point):
    return np.linalg.norm(route.table[:, 0] - point, axis=1)


def speed_at(route, point):
    return np.linalg.norm(route.table[distances(route, point).argmin(), 1])


def follows(route, corners):
    """Whether it runs from the first to the last, by way of the others in order, and no further."""
    row = 0
    for corner in corners:
        near = np.flatnonzero(distances(route, corner)[row:] < 0.11)
        if not len(near):
            return False
        row += near[0]
    flown, straight = (
        np.linalg.norm(np.diff(points, axis=0), axis=1).sum() for points in (route.table[:, 0], corners)
    )
    ends = np.allclose(route.table[[0, -1], 0], [corners[0], corners[-1]], atol=0.005)
    return ends and abs(flown - straight) < 0.2 * len(corners)


UP = item(TAKEOFF, height=5)
OUT = item(WAYPOINT, at=(20, 0), height=5)
TOUR = UP, OUT, item(WAYPOINT, 3, at=(20, 10), height=8), item(LAND, at=(5, 10))
TOURS_CORNERS = [[0, 0, 0], [0, 0, 5], [20, 0, 5], [20, -10, 8], [5, -10, 8], [5, -10, 0]]


@pytest.mark.parametrize(
    ("origin", "place", "north", "east"),
    [  # The distance and azimuth of GeographicLib's geodesic, as components.
        ((47.3977419, 8.545594), (47.4, 8.55), 251.0619, 332.5936),
        ((-35.363262, 149.165237), (-35.4, 149.1), -4077.9454, -5926.2401),
        ((64.0, 179.99), (64.01, -179.98), 1115.1195, 1467.4276),
        ((89.99, 0.0), (89.99, 90.0), 1116.9398, 1116.9398),
    ],
)
def test_degrees_become_metres_on_the_ellipsoid(origin, place, north, east):
    np.testing.assert_allclose(geodesy.north_east_down(origin, place)[:2], [north, east], atol=0.002)


def test_both_kinds_of_file_give_one_path_with_x_north_and_y_west(read):
    route = read(plan(*TOUR))
    assert follows(route, TOURS_CORNERS)
    np.testing.assert_array_equal(read(waypoints(*TOUR), speed=5.0).table, route.table)
    route.check(make_vehicle())
    means = (route.table[1:, 1:3] + route.table[:-1, 1:3]) / 2
    np.testing.assert_allclose(np.diff(route.table[:, :2], axis=0) / 0.01, means, atol=0.02)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", "   ").lower(),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("\t", ", "),
        lambda text: text.replace("\t", ";").replace(".", ","),
        lambda text: "\n" + text.replace("\n", "\t\t\n\n# a remark\n"),
    ],
)
def test_a_waypoint_file_is_read_however_it_was_saved(change, read):
    np.testing.assert_array_equal(read(change(waypoints(*TOUR)), 5.0).table, read(plan(*TOUR)).table)


@pytest.mark.parametrize(
    "items",
    [
        [item(WAYPOINT, 4, at=(20, 0), height=5)],
        [item(LOITER, 4, at=(20, 0), height=5)],
        [OUT, item(LOITER, 4)],
        [OUT, item(DELAY, 4, -1, -1, -1)],
    ],
)
def test_a_hold_stands_still_for_its_time(items, read):
    route = read(waypoints(UP, *items, item(WAYPOINT, at=(40, 0))), 5.0)
    assert 4 <= (distances(route, [20, 0, 5]) < 0.002).sum() * 0.01 < 5
    assert follows(route, [[0, 0, 0], [0, 0, 5], [40, 0, 5]])


def test_speeds_change_where_the_mission_says(read):
    def on(north):
        return item(WAYPOINT, at=(north, 0), height=20)

    slow, same, usual, sink = (item(SPEED, *values) for values in ((1, 2), (0, -1), (1, -2), (3, 0.5)))
    route = read(
        plan(item(TAKEOFF, height=20), on(30), slow, on(40), same, on(50), usual, on(80), sink, item(LAND))
    )
    places = [0, 0, 10], [15, 0, 20], [31, 0, 20], [49, 0, 20], [65, 0, 20], [80, 0, 10]
    np.testing.assert_allclose(
        [speed_at(route, place) for place in places], [2.5, 5, 2, 2, 5, 0.5], rtol=0.03
    )


def test_the_user_is_told_which_speed_is_used(read):
    with pytest.warns(UserWarning, match="task.speed is used: 3 m/s"):
        assert speed_at(read(waypoints(UP, OUT), 3.0), [10, 0, 5]) == pytest.approx(3, rel=0.01)
    with pytest.warns(UserWarning, match="hoverSpeed of 5 m/s is used, and task.speed is not"):
        assert speed_at(read(plan(UP, OUT), 3.0), [10, 0, 5]) == pytest.approx(5, rel=0.01)


def test_altitudes_count_from_the_level_that_their_frame_names(read):
    above_sea = item(WAYPOINT, at=(10, 0), height=307, frame=0)
    with pytest.warns(UserWarning, match="ground were level"):
        route = read(plan(UP, above_sea, item(WAYPOINT, at=(20, 0), height=3, frame=10)))
    assert follows(route, [[0, 0, 0], [0, 0, 5], [10, 0, 7], [20, 0, 3]])


@pytest.mark.parametrize(
    ("items", "px4", "ardupilot"),
    [
        ([item(TAKEOFF, at=(9, 0), height=5)], [[9, 0, 5]], []),
        ([UP, item(WAYPOINT, at=(9, 0))], [[9, 0, 0]], [[9, 0, 5]]),
        ([UP, item(WAYPOINT, None, None, at=(9, 0), height=None)], [[9, 0, 5]], [[9, 0, 5]]),
        ([OUT], [[20, 0, 5]], [[20, 0, 5]]),
        ([OUT, item(31, at=(9, 0), height=8)], *[[[20, 0, 5], [9, 0, 5], [9, 0, 8]]] * 2),
        ([OUT, item(LAND), UP], *[[[20, 0, 5], [20, 0, 0], [20, 0, 5]]] * 2),
        (
            [OUT, item(RETURN, frame=2)],
            [[20, 0, 5], [20, 0, 20], [0, 0, 20], [0, 0, 0]],
            [[20, 0, 5], [20, 0, 15], [0, 0, 15], [0, 0, 0]],
        ),
    ],
)
def test_commands_are_flown_as_the_plans_firmware_flies_them(items, px4, ardupilot, read):
    for firmware, corners in (PX4, px4), (ARDUPILOT, ardupilot):
        assert follows(read(plan(*items, firmwareType=firmware)), [[0, 0, 0], [0, 0, 5], *corners])


@pytest.mark.parametrize("last", [item(LAND), item(RETURN), item(17)])
def test_items_after_the_end_are_named_and_not_flown(last, read):
    with pytest.warns(UserWarning, match=r"ends before item 3 \(WAYPOINT\)"):
        assert abs(read(waypoints(UP, last, OUT)).table[:, 0, 0]).max() < 0.001


def test_splines_curve_through_their_waypoints(read):
    bends = [item(SPLINE, at=at, height=5) for at in ((40, 20), (20, 40))]
    route = read(waypoints(UP, OUT, *bends), 3.0)
    route.check(make_vehicle())
    # A cubic's middle is off its chord's by an eighth of the difference of its tangents: (20, 0) and (0, 40).
    for point in [20, 0, 5], [32.5, -5, 5], [40, -20, 5]:
        assert distances(route, point).min() < 0.05 and speed_at(route, point) > 2.9


@pytest.mark.parametrize(("firmware", "visits"), [(ARDUPILOT, 6), (PX4, 4)])
def test_jumps_repeat_and_nest(firmware, visits, read):
    far, near = (item(WAYPOINT, at=(north, 0), height=5) for north in (3, 1))
    route = read(plan(UP, far, near, item(JUMP, 2, 2), item(JUMP, 2, 1), firmwareType=firmware))
    assert (np.diff((route.table[:, 0, 0] > 2).astype(int)) == 1).sum() == visits


def test_a_jump_in_a_plan_finds_its_target_by_id(read):
    items = UP | {"doJumpId": 7}, item(JUMP, 2, 1) | {"doJumpId": 8}, OUT | {"doJumpId": 9}
    route = read(plan(*items, item(LAND) | {"doJumpId": 2}))
    assert follows(route, [[0, 0, 0], [0, 0, 5], [0, 0, 0]])


@pytest.mark.parametrize("kind", ["survey", "CorridorScan"])
def test_a_patterns_stored_items_are_flown_and_its_camera_is_named(kind, read):
    stored = [TOUR[1], item(206, 25, frame=2), item(4501, at=(50, 50), height=5), TOUR[2]]
    pattern = {"type": "ComplexItem", "complexItemType": kind, "TransectStyleComplexItem": {"Items": stored}}
    with pytest.warns(UserWarning, match="passed over: DO_SET_CAM_TRIGG_DIST, CONDITION_GATE"):
        assert follows(read(plan(UP, pattern, TOUR[3])), TOURS_CORNERS)


def test_an_older_plan_keeps_positions_apart_from_parameters(read):
    older = [each | {"params": each["params"][:4], "coordinate": each["params"][4:]} for each in TOUR]
    assert follows(read(plan(*older)), TOURS_CORNERS)


def test_without_a_home_the_first_place_serves(read):
    with pytest.warns(UserWarning, match="no home"):
        route = read(waypoints(*TOUR[:3], home=[0, 0, 0]), 5.0)
    assert follows(route, [[0, 0, 0], [0, 0, 5], [0, -10, 8]])


REFUSED = [
    (waypoints(UP, item(18, 2)), r"item 2 \(LOITER_TURNS\) may change the path"),
    (plan(UP, item(31010)), "command 31010"),
    (plan(UP, {"type": "ComplexItem", "complexItemType": "StructureScan"}), "'StructureScan'"),
    (plan(UP, OUT | {"frame": 1}), "frame 1"),
    (plan(UP, OUT, item(JUMP, 1, -1)), "never ends"),
    (plan(UP, OUT, item(JUMP, 9, 1)), "number of one item"),
    (plan(UP, item(JUMP, 2, 1e18)), "limit of 10,000 items"),
    (waypoints(UP, OUT, item(JUMP, 2, 1)).replace("\n2\t", "\n5\t"), "not numbered in order"),
    (plan(UP, item(DELAY, -1, 14, 30, 0)), "time of day"),
    (waypoints(UP, item(114, 5), item(SPEED, 1, 3), OUT), r"waits for item 2 \(CONDITION_DISTANCE"),
    (plan(UP, item(SPEED, 5, 0)), "speed type of 5"),
    (plan(UP, item(SPEED, 1, 1e9)), "0.01 to 100"),
    (plan(UP, hoverSpeed=0), "hoverSpeed is 0"),
    (plan(UP, item(LOITER, 1e300, height=5)), "must last"),
    (waypoints(UP, item(WAYPOINT, at=(3000, 0))), "raise task.speed"),
    (plan(UP, item(WAYPOINT, at=(0, 20000), height=5)), "20 km from home"),
    (plan(UP, OUT, plannedHomePosition=[-45, -173, 0]), "km from home"),
    (plan(item(TAKEOFF, height=1e308)), "km from home"),
    (plan(UP, plannedHomePosition=[450000000, 7, 0]), "in degrees"),
    (waypoints(item(TAKEOFF, height=305, frame=0), home=[0, 0, 0]), "home's is not given"),
    (plan(), "goes nowhere"),
    (plan(UP | {"params": [0, 0]}), "2 params"),
    (plan(UP | {"command": "up"}), r"items\.0.*command"),
    (plan(item(TAKEOFF, height=np.inf)), "finite"),
    (plan(*TOUR)[:-30], "Invalid JSON"),
    ('{"mission": ' + "[" * 100_000, "recursion"),
    (plan(UP) + " " * 10_000_000, "limit of 10,000,000"),
    (waypoints(*TOUR)[:-7], "line 6 has 10 values"),
    (waypoints(UP).replace("\t22\t", "\tTAKEOFF\t"), "line 3 has 'TAKEOFF'"),
    (waypoints(UP).replace("110", "100"), "QGC WPL 110"),
]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_mission_that_cannot_be_flown_as_written_is_refused_with_the_cause(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_documented_mission_sets_the_length_of_an_episode(tmp_path):
    page = (DATA.parents[1] / "docs" / "paths.md").read_text(encoding="utf-8")
    (tmp_path / "a.waypoints").write_text(page[page.index("QGC WPL 110\n") :].partition("```")[0])
    task = make_config("track", {"task.path": str(tmp_path / "a.waypoints")}).task
    assert follows(task.route, [[0, 0, 0], [0, 0, 20], [100.06, 0, 20], [0, 0, 20], [0, 0, 0]])
    assert task.duration == pytest.approx(task.route.duration + 2)


def test_a_runs_copy_of_a_mission_opens_without_repeating_its_notes(tmp_path):
    folder = shutil.copytree(DATA / "released" / "track", tmp_path / "run")
    (folder / "files").mkdir()
    (folder / "files" / "task.path").write_text(plan(item(206), *TOUR))
    described = json.loads((folder / "run.json").read_text())
    described["settings"]["task.path"] = "gone.plan"
    (folder / "run.json").write_text(json.dumps(described))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*passed over")
        assert follows(airschool.load(folder).controller().task.route, TOURS_CORNERS)
