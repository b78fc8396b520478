import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import evaluated
from helpers import array, make_config, scored, trained

from airschool import InputError
from airschool.core.random import Random, Seed
from airschool.core.trees import settled
from airschool.core.vector import Vector
from airschool.report.page import render
from airschool.rollout import episode as episodes
from airschool.tasks.herding.arena import FLY, FOLLOW, FRONT, STRIKE, TOP, Game, Order

WAIT = Order(FLY, 0, Vector(10.0, 10.0))


@jax.jit
def _play(game, order, noise):
    def tick(game, index):
        game = game.played(order, 2, noise * Random(Seed(), index).signed((3,)), 100.0, 1)
        return game, game

    return jax.lax.scan(tick, game, jnp.arange(1000))[1]


def play(robots, order=WAIT, drone=(10.0, 10.0), noise=0.0, until=None):
    """100 s of two targets, given as x, y and degrees of heading, and an obstacle that starts at (15, 10)."""
    game = Game.begun(np.zeros(2), 1)
    x, y, heading = np.transpose([*robots, (3, 3, 0)][:2])
    now = (*game.robots.position, *game.robots.heading)
    new = (x, y, np.cos(np.radians(heading)), np.sin(np.radians(heading)))
    x, y, *heading = (old.at[:2].set(part) for old, part in zip(now, new, strict=True))
    game = game._replace(
        robots=game.robots._replace(position=Vector(x, y), heading=Vector(*heading)),
        drone=game.drone._replace(position=Vector(*drone)),
    )
    return jax.device_get(_play(*settled((game, order, noise))))


def turned(path, robot=0):
    """Degrees anticlockwise, at each tick."""
    angles = np.degrees(np.unwrap(np.arctan2(path.robots.heading.y, path.robots.heading.x)[:, robot]))
    return angles - angles[0]


def test_a_robot_runs_and_reverses_clockwise_every_20_s():
    path = play([(8, 8, 90)])
    assert path.robots.position.y[199, 0] == pytest.approx(8 + 6.6, abs=1e-3)
    np.testing.assert_allclose(turned(path)[[199, 230, 430]], [0, -180, -360], atol=0.01)


def test_noise_comes_every_5_s_and_stays_within_20_degrees():
    angles = turned(play([(8, 8, 90)], noise=np.radians(20)))
    changes = np.diff(angles[40::50])
    veers = abs(changes + 180 * (changes < -90))
    assert not angles[:49].any() and 15 < veers.max() <= 20.01 and veers.min() > 0


@pytest.mark.parametrize(("kind", "angle"), [(TOP, -45), (FRONT, -180)])
def test_a_touch_takes_2_s_after_a_flight_at_1_m_per_s(kind, angle):
    path = play([(10, 12, 90)], Order(kind, 0, Vector(0.0, 0.0)))
    arrives, lands = np.argmax(path.drone.touching > 0), np.argmax(turned(path) < 0)
    assert (arrives + 1) * 0.1 == pytest.approx(1.9 / 0.67, abs=0.15) and lands - arrives == 20
    assert turned(path)[lands + (10 if kind == TOP else 30)] == pytest.approx(angle, abs=0.01)


def test_robots_that_meet_reverse_and_one_hit_from_behind_does_not():
    head_on, from_the_side = play([(8, 10, 0), (10, 10, 180)]), play([(9, 9.0, 90), (8.47, 9.4, 0)])
    assert [turned(head_on, robot)[80] for robot in (0, 1)] == pytest.approx([-180, -180], abs=0.01)
    assert np.diff(head_on.robots.position.x[:100, :2]).min() > 0.27
    assert turned(from_the_side, 1)[60] == pytest.approx(-180, abs=0.01)


@pytest.mark.parametrize(
    ("robot", "score"), [((5, 19, 90), 1), ((5, 1, -90), -1), ((19, 5, 0), -1), ((1, 9, 180), -1)]
)
def test_only_the_green_edge_scores(robot, score):
    scores = play([robot]).scores[:, 0]
    assert not scores[:35].any() and (scores[36:] == score).all()


def test_an_obstacle_circles_clockwise_at_5_m():
    offsets = array(play([(18, 3, 90)]).robots.position)[:, 2] - 10
    np.testing.assert_allclose(np.linalg.norm(offsets, axis=1), 5, atol=2e-3)
    assert np.unwrap(np.arctan2(offsets[:, 1], offsets[:, 0]))[-1] == pytest.approx(-6.6, abs=0.01)


def test_manoeuvres_go_round_a_pole_but_a_touch_can_strike_it():
    path = play([(3, 17, 0)], Order(FLY, 0, Vector(15.0, 14.0)), drone=(14.8, 7.0))
    apart = np.linalg.norm(array(path.drone.position) - array(path.robots.position)[:, 2], axis=1)
    assert STRIKE < apart.min() < 0.7 and not path.drone.strikes.any()
    np.testing.assert_allclose(array(path.drone.position)[-1], [15, 14], atol=1e-3)
    assert np.linalg.norm(np.diff(array(path.drone.position), axis=0), axis=1).max() < 0.1001
    careless = play([(15.1, 8.7, 90)], Order(TOP, 0, Vector(0.0, 0.0)), drone=(15.1, 8.7))
    assert careless.drone.strikes[40] == 1


def test_a_second_strike_ends_the_game():
    task = make_config("herd").task
    game = task.reset(Random(Seed()))
    struck = game._replace(drone=game.drone._replace(strikes=np.array([1, 2])))
    assert task.endings(struck)["struck_out"].tolist() == [False, True]


def test_a_batch_plays_the_same_games_as_one_at_a_time():
    task = make_config("herd").task

    def played(index):
        order = Order(index % 3, index, Vector(0.0, 0.0))
        return task.reset(Random(Seed())).played(
            order, 10, Random(Seed(), index).signed((14,)) * 0.3, task.view, 90
        )

    together, alone = jax.jit(jax.vmap(played))(np.arange(3)), jax.jit(played)(1)
    for many, one in zip(jax.tree.leaves(together), jax.tree.leaves(alone), strict=True):
        np.testing.assert_allclose(many[1], one, atol=1e-4)


def test_a_robot_out_of_view_is_known_only_as_last_seen():
    task = make_config("herd", {"task.view": 4.1}).task

    @jax.jit
    def after_it_moves_unseen(shift):
        def wait(_, episode):
            return episodes.act(task, episode, jnp.asarray(39), episodes.perceive(task, episode))[0]

        episode = jax.lax.fori_loop(0, 15, wait, episodes.start(task, Seed()))
        robots = episode.state.robots
        moved = robots._replace(position=robots.position.map(lambda parts: parts.at[0].add(shift)))
        episode = episode._replace(state=episode.state._replace(robots=moved))
        chasing, _ = episodes.act(task, episode, jnp.asarray(FOLLOW), episodes.perceive(task, episode))
        return episodes.observe(task, episode), chasing.state.drone.position.array()

    (seen, flown), (seen_too, flown_too) = after_it_moves_unseen(0.0), after_it_moves_unseen(2.0)
    assert (seen == seen_too).all() and (flown == flown_too).all() and flown[0] > 10.9


@pytest.mark.parametrize(("player", "low", "high"), [("greedy", 6.8, 8.2), ("planner", 9.5, 10)])
def test_the_baselines_win_the_game(player, low, high):
    task = make_config("herd", {"task.player": player}).task
    assert low < scored(task, task.baseline(), 48)["green_exits"] <= high


@pytest.mark.slow
def test_dqn_herds_one_robot(brief):
    result = evaluated(brief("herd-one", 600))
    assert result["policy"]["success_rate"] > 0.9 and result["baseline"]["success_rate"] > 0.97


@pytest.mark.slow
def test_a_policy_herds_ten_and_the_reports_show_the_value_field(brief, visit):
    assert scored(trained("herd").config.task, trained("herd").controller(), 48)["green_exits"] > 9.5
    for run in trained("herd"), brief("herd-one", 600):
        assert "planner's value" in visit(render([run])).inner_text("body")


def test_evaluation_can_choose_the_baseline_but_not_the_number_of_robots():
    config = make_config("herd")
    assert [type(config.baseline(changes)).__name__ for changes in ({}, {"task.player": "greedy"})] == [
        "Planner",
        "Greedy",
    ]
    with pytest.raises(InputError, match="fixed by training"):
        config.world({"task.targets": 8})
