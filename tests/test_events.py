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
from airschool.tasks.landers.spot import Spot
from airschool.vehicles.body import Body

CAMERA = EventCamera(resolution=64, field_of_view=np.pi / 2, noise=0.0)  # 32 pixels to a unit of tangent
ROWS, COLUMNS = np.mgrid[:64, :64] - 31.5


def events(before, after, centre=UP * 4, camera=CAMERA):
    first = camera.first(camera.brightness(before, centre, 1.0))
    return np.asarray(
        camera.following(first, camera.brightness(after, centre, 1.0), Random(Seed())).events
    ).reshape(64, 64)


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


def test_noise_and_threshold_have_their_sizes():
    noisy = events(Body(), Body(), camera=EventCamera(64, noise=0.2))
    assert (noisy == 1).mean() == pytest.approx(0.1, abs=0.02) and (noisy == -1).mean() == pytest.approx(
        0.1, abs=0.02
    )
    assert events(Body(UP * 9), Body(), camera=EventCamera(64, threshold=0.45, noise=0.0)).max() == 4


def test_the_spot_has_the_spheres_bearing_and_size():
    centre = Vector(1.0, -1.5, 4.0)
    spot = Spot(np.zeros(64**2)).following(CAMERA, events(Body(UP * 9), Body(), centre).ravel(), LEVEL, 0.01)
    np.testing.assert_allclose(spot.bearing.array(), (centre / centre.norm()).array(), atol=0.01)
    assert spot.size == pytest.approx(np.arcsin(1 / centre.norm()), rel=0.1)


def test_the_policy_is_never_told_where_the_ball_is():
    task = make_config("pursuit").task
    episode = episodes.start(task, Seed())
    ball = jax.tree.map(lambda part: part + 1, episode.state.ball)
    moved = episode._replace(state=episode.state | {"ball": ball})
    assert (episodes.observe(task, episode) == episodes.observe(task, moved)).all()


def test_the_ball_is_caught_by_sight_alone():
    run, task = trained("pursuit"), make_config("pursuit").task
    assert (
        scored(task, run.controller())["success_rate"] > scored(task, task.baseline())["success_rate"] > 0.8
    )
    assert scored(run.config.world({"task.camera.blank": True}), run.controller())["success_rate"] < 0.1
    assert [*run.pilot().inputs] == ["events", "quaternion", "velocity", "body_rate"]


def test_the_report_shows_event_frames(visit):
    assert visit(render([trained("pursuit")])).locator(".heatmaplayer image").count() == 4
