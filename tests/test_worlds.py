import itertools

import jax
import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from airschool import InputError
from airschool.core.random import Random, Seed
from airschool.core.rotation import LEVEL, Quaternion
from airschool.core.vector import ZERO, Vector
from airschool.worlds import course as courses
from airschool.worlds.layout import Scenery
from airschool.worlds.obstacles import Frame, Gates, Hull, Poles

FRAME, SIZE = Frame(opening=0.4, outside=0.72, thickness=0.02, stand=0.0), (0.14, 0.14, 0.04)
BARS = [((0, 0.28 * side, 0), (0.01, 0.08, 0.36)) for side in (-1, 1)]
BARS += [((0, 0, 0.28 * side), (0.01, 0.36, 0.08)) for side in (-1, 1)]


def true_gap(centre, turn, box_centre, box_halves):
    """Between two boxes, as a bounded least-squares problem in a point of each."""
    matrix = np.hstack([turn.as_matrix() * np.array(SIZE) / 2, -np.diag(box_halves)])
    return np.sqrt(2 * lsq_linear(matrix, np.subtract(box_centre, centre), (-1, 1), method="bvls").cost)


def hulls(count, reach):
    generator = np.random.default_rng(0)
    centres, turns = generator.uniform(-1, 1, (count, 3)) * reach, Rotation.random(count, rng=generator)
    return centres, turns, Hull.of(Vector(*centres.T), Quaternion(*turns.as_quat(scalar_first=True).T), SIZE)


def test_a_gates_clearance_never_exceeds_the_true_gap_and_is_near_it():
    centres, turns, hull = hulls(200, [0.12, 0.3, 0.3])
    ours = np.asarray(Gates(ZERO, LEVEL).clearance(hull, FRAME))
    true = np.array([min(true_gap(*pose, *bar) for bar in BARS) for pose in zip(centres, turns, strict=True)])
    assert (ours <= true + 1e-5).all() and 50 < (true < 1e-6).sum() < 190
    assert true[ours <= 0].max() < 0.005


def test_a_poles_clearance_never_exceeds_the_true_gap_and_is_near_it():
    centres, turns, hull = hulls(100, [0.15, 0.15, 0.1])
    ours = np.asarray(Poles(Vector(0.0, 0.0, 1.0), 0.015).clearance(hull))
    true = (
        np.array([true_gap(*pose, (0, 0, 0), (0, 0, 1)) for pose in zip(centres, turns, strict=True)]) - 0.015
    )
    assert (ours <= true + 1e-4).all() and true[ours <= 0].max() < 0.005 and (ours < 0).any()
    assert Poles(Vector(0.0, 0.0, -1.0), 0.015).clearance(hull).min() > 0.7


def test_the_centre_of_a_turned_gate_is_clear_and_its_stand_is_not():
    gate = Gates(Vector(1.0, 2.0, 1.0), Quaternion.from_euler_angles(0.0, 0.0, 1.0))
    assert gate.clearance(Hull.of(gate.position, gate.quaternion, SIZE), FRAME) == pytest.approx(
        0.13, abs=1e-6
    )
    below = Hull.of(Vector(1.0, 2.0, 0.3), LEVEL, SIZE)
    assert gate.clearance(below, FRAME._replace(stand=0.1)) < 0 < gate.clearance(below, FRAME)


def test_a_crossing_has_a_direction_and_a_place():
    ends = Vector(-0.3, 0.0, 0.0), Vector(0.1, 0.2, -0.1)
    assert Gates(ZERO, LEVEL).crossing(*ends) == (True, False, pytest.approx(0.15, abs=1e-3))
    assert Gates(ZERO, LEVEL).crossing(*ends[::-1])[:2] == (False, True)


def test_a_thing_is_known_roughly_until_it_has_been_near():
    course = courses.read("LSY")[0]
    scenery = Scenery.drawn(course, ZERO, Random(Seed()))
    first = scenery.sighted(Vector(0.3, 0.0, 2.0), course.sight)
    gates, _ = scenery.known(scenery.sighted(Vector(-3.0, 3.0, 0.0), course.sight, first))
    assert gates.position.x[0] == scenery.gates.position.x[0] != 0.5
    assert gates.position.x[1] == np.float32(1.05) != scenery.gates.position.x[1]


def test_shuffled_layouts_keep_their_rules():
    course = courses.read("lsy-shuffled")[0]
    seeds = Seed.drawn(np.random.default_rng(0), (300,))
    scenery = jax.jit(jax.vmap(lambda seed: Scenery.drawn(course, ZERO, Random(seed))))(seeds)
    gates = np.asarray(scenery.rough_gates.position.array())[..., :2]
    assert (abs(gates) <= [2, 1]).all() and gates[..., 0].std() > 1
    assert np.linalg.norm(gates[:, 0], axis=1).min() > 1
    apart = [
        np.linalg.norm(gates[:, one] - gates[:, other], axis=1)
        for one, other in itertools.combinations(range(4), 2)
    ]
    assert np.mean(np.min(apart, axis=0) > 1) > 0.8 and np.min(apart) > 0.4
    facing = np.asarray(scenery.rough_gates.quaternion.axes()[0].array())[:, 1:, :2]
    legs = np.diff(gates, axis=1)
    assert ((facing * legs).sum(axis=-1) / np.linalg.norm(legs, axis=-1)).min() > np.cos(0.751)


GATE = "[[gate]]\nposition = [2, 0, 1]\nyaw = 0\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start = [0, 0, 0]", "gate: Field required"),
        ("start = [0, 0]\n" + GATE, r"start\[3\]"),
        ("strat = [0, 0, 0]\n" + GATE, "Did you mean 'start'"),
        ("start = [0, 0, -1]\n" + GATE, "the start is outside the bounds, or below the floor"),
        ("start = [0, 0, nan]\n" + GATE, "finite"),
        ("start = [0, 0, 0]\n" + GATE.replace("yaw = 0", "yaw = 90"), r"gate\[1\].yaw: it is in radians"),
        ("start = [0, 0, 0]\n" + GATE.replace("0, 1]", "0, 0]"), "sunk in the floor"),
        ("start = [0, 0, 0]\n" + GATE.replace("yaw = 0", ""), "must have a yaw"),
        ("start = [0, 0, 0]\n" + GATE * 2, "leg 2 are in the same place"),
        ("start = [0, 0, 0]\n" + GATE * 33, "at most 32"),
        ("start = [0, 0, 0]\nframe.opening = 1\n" + GATE, "outside must be more"),
        ("start = [", "should be TOML"),
    ],
)
def test_a_bad_course_file_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "course.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        courses.read(str(tmp_path / "course.toml"))
