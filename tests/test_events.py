import dataclasses

import jax
import numpy as np
import pytest
from helpers import make_config, scored, trained

from airschool.core.random import Random, Seed
from airschool.core.rotation import LEVEL, Quaternion
from airschool.core.vector import UP, Vector
from airschool.report.page import render
from airschool.rollout import episode as episodes
from airschool.sensors.events import EventCamera
from airschool.tasks.landers.spot import Spot, Tracker
from airschool.vehicles.body import Body

# Flawless, with 32 pixels to a unit of tangent.
CAMERA = EventCamera(resolution=64, field_of_view=np.pi / 2, noise=0.0, mismatch=0.0, cutoff=0.0, leak=0.0)
ROWS, COLUMNS = np.mgrid[:64, :64] - 31.5
HIDDEN = Body(UP * 9)  # from where the sphere is behind the camera


def events(before, after, centre=UP * 4, steps=1, **settings):
    """Summed over some steps of 10 ms."""
    camera, random = dataclasses.replace(CAMERA, **settings), Random(Seed())
    frame, total = camera.first(before, centre, 1.0, random), np.zeros(64**2)
    for _ in range(steps):
        frame = camera.following(frame, after, centre, 1.0, random, 0.01)
        total += np.asarray(frame.events)
    return total.reshape(64, 64)


def test_a_still_scene_gives_nothing():
    assert not events(Body(), Body()).any()


def test_an_approach_gives_a_growing_ring_of_on_events_and_a_retreat_off():
    for height in 0.0, 1.0, 2.0:
        ring = events(Body(UP * height), Body(UP * (height + 0.1)))
        radius = 32 * np.tan(np.arcsin(1 / (3.95 - height)))
        assert ring.min() == 0 and (abs(np.hypot(ROWS, COLUMNS)[ring > 0] - radius) < 1.6).all()
        assert np.histogram(np.arctan2(ROWS, COLUMNS)[ring > 0], 8)[0].min() > 2
    assert events(Body(UP * 0.1), Body()).max() == 0 > events(Body(UP * 0.1), Body()).min()


@pytest.mark.parametrize(
    ("axis", "direction"), [(Vector(0.0, 1.0, 0.0), (1, 0)), (Vector(1.0, 0.0, 0.0), (0, -1))]
)
def test_a_tilt_moves_the_image_as_a_pinhole_would(axis, direction):
    image = np.asarray(CAMERA.brightness(Body(quaternion=Quaternion.about(axis, 0.4)), UP * 10, 0.6)).reshape(
        64, 64
    )
    centroid = [np.average(part, weights=image) for part in (ROWS, COLUMNS)]
    np.testing.assert_allclose(centroid, 32 * np.tan(0.4) * np.array(direction), atol=0.2)


def test_nothing_behind_the_camera_is_seen():
    assert not CAMERA.brightness(Body(), UP * -4, 1.0).any()


def test_shot_noise_leak_and_threshold_have_their_sizes():
    noisy = events(Body(), Body(), noise=0.2)
    assert [(noisy == 1).mean(), (noisy == -1).mean()] == pytest.approx([0.1, 0.1], abs=0.02)
    assert (events(Body(), Body(), steps=10, leak=35.0) == 3).all()
    assert events(HIDDEN, Body(), threshold=0.45).max() == 4


def test_each_pixel_keeps_a_threshold_of_its_own():
    camera = dataclasses.replace(CAMERA, mismatch=0.25)
    thresholds = camera.first(Body(), UP * 4, 1.0, Random(Seed())).thresholds
    assert [thresholds.mean(), thresholds.std()] == pytest.approx([0.2, 0.05], rel=0.05)
    covered = np.hypot(ROWS, COLUMNS) < 6
    wanted = np.floor(2.0 / thresholds).reshape(64, 64)
    assert (events(HIDDEN, Body(), steps=2, mismatch=0.25) == wanted)[covered].all()


@pytest.mark.parametrize("steps", [1, 4])
def test_a_pixel_follows_a_step_in_brightness_as_a_low_pass_filter_does(steps):
    reached = 2.0 * (1 - np.exp(-2 * np.pi * 5.0 * 0.01 * steps))
    assert events(HIDDEN, Body(), steps=steps, cutoff=5.0, threshold=0.01).max() == int(reached / 0.01)


def test_a_textured_background_fills_the_image_in_a_turn_and_is_silent_otherwise():
    turned = Body(UP * 9, Quaternion.about(Vector(1.0, 0.0, 0.0), 0.1))
    assert events(HIDDEN, turned, texture=0.5).astype(bool).mean() > 0.3
    assert not events(HIDDEN, turned).any() and not events(HIDDEN, Body(UP * 12), texture=0.5).any()


def test_the_spot_has_the_spheres_bearing_and_size():
    centre, tracker = Vector(1.0, -1.5, 4.0), Tracker(floor=1.0, surround=0.0, gate=0.0)
    seen = events(HIDDEN, Body(), centre).ravel()
    spot = tracker.following(Spot(np.zeros(64**2)), CAMERA, seen, LEVEL, 0.01)
    np.testing.assert_allclose(spot.bearing.array(), (centre / centre.norm()).array(), atol=0.01)
    assert spot.size == pytest.approx(np.arcsin(1 / centre.norm()), rel=0.1)


def test_the_policy_gets_only_the_events_and_its_own_motion():
    task = make_config("pursuit").task
    episode = episodes.start(task, Seed())
    ball = jax.tree.map(lambda part: part + 1, episode.state.ball)
    moved = episode._replace(state=episode.state | {"ball": ball})
    assert (episodes.observe(task, episode) == episodes.observe(task, moved)).all()
    assert episodes.sizes(task).observation == 16**2 + 4 + 3 + 3 and episode.recall.spot is None


@pytest.mark.parametrize("name", ["pursuit-events", "pursuit"])
def test_the_ball_is_caught_by_sight_alone(name):
    run = trained(name)
    task = run.config.task
    assert scored(task, run.controller())["success_rate"] > 0.94
    assert scored(run.config.world({"task.camera.blank": True}), run.controller())["success_rate"] < 0.05
    assert [*run.pilot().inputs] == ["events", "quaternion", "velocity", "body_rate"]


def test_the_baseline_catches_most_balls():
    task = make_config("pursuit").task
    assert scored(task, task.baseline())["success_rate"] > 0.85


@pytest.mark.slow
def test_the_report_shows_event_frames_and_what_the_network_makes_of_them(visit):
    page = visit(render([trained("pursuit-events")]))
    assert page.locator(".heatmaplayer image").count() == 4 + 4 + 1  # events, a map, and the GRU's memory
