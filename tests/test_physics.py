from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import MULTIROTORS, NO_DRAG, array, hovering, make_vehicle, ring, simulate
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from airschool.core.random import Random, Seed
from airschool.core.rotation import Quaternion
from airschool.core.vector import ZERO, Vector
from airschool.drones.buffeting import Buffeting
from airschool.sensors.delay import DelayLine
from airschool.vehicles.body import GRAVITY, Body, meet_ground
from airschool.vehicles.handling import Handling, speeds_for
from airschool.vehicles.multirotor import Multirotor, MultirotorState, Spinning
from airschool.vehicles.wind import Wind

DATA = Path(__file__).parent / "data"
OFF = Vector(0.0, 0.0, 0.0, 0.0)


def attitudes(path):
    return Rotation.from_quat(array(path.body.quaternion), scalar_first=True)


@pytest.mark.parametrize("preset", MULTIROTORS)
def test_the_hover_command_hovers(preset):
    vehicle = make_vehicle(preset=preset)
    start = hovering(vehicle)
    assert abs(array(simulate(vehicle, start, start.rotor_speeds, 2).body.position)).max() < 1e-3


@pytest.mark.parametrize("rotors", [6, 8])
def test_more_rotors_and_an_offset_centre_of_mass_are_trimmed(rotors):
    vehicle = make_vehicle({"rotor": ring(rotors), "centre_of_mass": [0.02, -0.01, 0.0]}, "x500")
    start = hovering(vehicle)
    assert np.ptp(start.rotor_speeds.parts) > 0.05
    assert abs(array(simulate(vehicle, start, start.rotor_speeds, 1).body.position)).max() < 1e-3


def test_free_fall():
    path = simulate(make_vehicle(NO_DRAG), MultirotorState(Body(), OFF), OFF, 1, step=0.001)
    assert path.body.velocity.z[-1] == pytest.approx(-GRAVITY, rel=1e-4)
    assert path.body.position.z[-1] == pytest.approx(-GRAVITY / 2, rel=2e-3)


def test_an_outside_force_accelerates_the_vehicle_in_the_worlds_frame():
    vehicle = make_vehicle(NO_DRAG)
    rolled = MultirotorState(Body(quaternion=Quaternion.about(Vector(1.0, 0.0, 0.0), 1.0)), OFF)
    after = vehicle.step(rolled, OFF, ZERO, 0.01, force=Vector(0.0, 2.0, GRAVITY) * vehicle.mass).body
    np.testing.assert_allclose(array(after.velocity), [0, 0.02, 0], atol=1e-7)


def test_terminal_speed_under_quadratic_drag():
    vehicle = make_vehicle(NO_DRAG | {"drag.quadratic": [0, 0, 0.01]})
    speed = -simulate(vehicle, MultirotorState(Body(), OFF), OFF, 10).body.velocity.z[-1]
    assert speed == pytest.approx(np.sqrt(vehicle.mass * GRAVITY / 0.01), rel=1e-4)


@pytest.mark.parametrize("axis", range(3))
def test_drag_opposes_motion_alike_in_both_directions(axis):
    vehicle = make_vehicle({"drag.quadratic": [0.001] * 3})
    starts = [hovering(vehicle, velocity=Vector(*np.eye(3)[axis] * speed)) for speed in (10, -10)]
    forward, backward = (
        array(simulate(vehicle, start, start.rotor_speeds, 1).body.velocity)[:, axis] for start in starts
    )
    assert (np.diff(forward) < 0).all() and forward[-1] > 0
    np.testing.assert_allclose(forward, -backward, atol=1e-4)


def test_wind_carries_the_vehicle_along_exponentially():
    vehicle = make_vehicle()
    start = hovering(vehicle)
    speed = simulate(vehicle, start, start.rotor_speeds, 2, wind=Vector(3.0, 0.0, 0.0)).body.velocity.x[-1]
    assert speed == pytest.approx(3 * (1 - np.exp(-2 * 0.0135 / 0.0318)), rel=5e-3)


def test_gusts_have_the_stated_strength_and_correlation_time():
    wind = Wind(speed=2.0, gust=1.5, gust_time=0.5)

    def blow(index):
        first = wind.start(Random(Seed().child(index)))
        last = jax.lax.fori_loop(
            1, 51, lambda step, air: wind.step(air, Random(Seed().child(index), step), 0.01), first
        )
        return first.steady.norm(), (first.velocity - first.steady).x, (last.velocity - last.steady).x

    steady, first, last = jax.vmap(blow)(np.arange(20_000))
    np.testing.assert_allclose(steady, 2, rtol=1e-5)
    assert last.std() == pytest.approx(1.5, rel=0.02)
    assert np.corrcoef(first, last)[0, 1] == pytest.approx(np.exp(-1), abs=0.02)


def test_motors_rise_and_fall_with_their_own_lags():
    start = MultirotorState(Body(), Vector(0.5, 0.5, 0.5, 0.5))
    speeds = simulate(make_vehicle({"motor.lag": [0.05, 0.2]}), start, [1, 0, 1, 0], 0.1).rotor_speeds
    assert speeds.x[-1] == pytest.approx(1 - 0.5 * np.exp(-2), rel=1e-5)
    assert speeds.y[-1] == pytest.approx(0.5 * np.exp(-0.5), rel=1e-5)


def test_the_front_right_rotor_rolls_pitches_and_yaws_negatively_by_the_files_inertia():
    vehicle = make_vehicle({"motor.lag": [0, 0]})
    rates = array(simulate(vehicle, MultirotorState(Body(), OFF), [1, 0, 0, 0], 0.01).body.body_rate)[0]
    np.testing.assert_allclose(
        rates / 0.01, -0.12 * np.array([0.03253, 0.03253, 0.006993]) / [16.8e-6, 16.8e-6, 29.8e-6], rtol=1e-5
    )


def test_body_rates_are_about_the_bodys_axes():
    rolled = Rotation.from_euler("x", np.pi / 2)
    start = Body(quaternion=Quaternion(*rolled.as_quat(scalar_first=True)), body_rate=Vector(0.0, 0.0, 1.0))
    path = simulate(make_vehicle(), MultirotorState(start, OFF), OFF, 1)
    assert attitudes(path)[-1].approx_equal(rolled * Rotation.from_euler("z", 1), atol=1e-5)
    np.testing.assert_allclose(array(path.body.body_rate)[-1], [0, 0, 1], atol=1e-5)


def test_a_tumbling_body_keeps_its_angular_momentum():
    vehicle = make_vehicle(preset="racer-5in")
    path = simulate(
        vehicle, MultirotorState(Body(body_rate=Vector(3.0, -2.0, 1.0)), OFF), OFF, 1, step=0.0005
    )
    momentum = attitudes(path).apply(array(path.body.body_rate) * array(vehicle.inertia))
    assert np.linalg.norm(momentum[-1] - momentum[0]) < 1e-3 * np.linalg.norm(momentum[0])


@pytest.mark.parametrize("preset", MULTIROTORS)
@pytest.mark.parametrize("command", [[1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
def test_extreme_commands_stay_finite(preset, command):
    vehicle = make_vehicle(preset=preset)
    path = simulate(vehicle, hovering(vehicle, body_rate=Vector(1.0, 0.5, 0.0)), command, 10)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(path))
    np.testing.assert_allclose(np.linalg.norm(array(path.body.quaternion), axis=1), 1, atol=1e-3)


def test_the_ground_holds_a_resting_vehicle_until_it_has_thrust():
    vehicle = make_vehicle()

    def step(state, command):
        moved = vehicle.step(state, Vector(*[command] * 4), Vector(5.0, 0.0, 0.0), 0.01)
        body, impact = meet_ground(state.body, moved.body)
        return moved._replace(body=body), (body.position.array(), impact)

    _, (position, impact) = jax.lax.scan(
        step, MultirotorState(Body(), OFF), np.repeat([0.0, 1.0], [200, 100])
    )
    assert (position[:200] == 0).all() and impact.max() < 0.11
    assert position[-1, 2] > 1


def test_a_delay_line_holds_commands_back_by_fractions_of_a_step():
    line, arrived = DelayLine.filled(Vector(0.0), 1.25, longest=2), []
    for command in (1.0, 0.0, 0.0, 0.0):
        line, arriving = line.push(Vector(command))
        arrived.append(arriving.x)
    np.testing.assert_allclose(arrived, [0, 0.75, 0.25, 0])


def reference_vehicle(mass=0, centre=(0, 0), inertia=(0, 0, 0), thrust=(0,) * 4, torque=(0,) * 4):
    """gym-pybullet-drones' Crazyflie, with relative changes. A rotor speed of 1 is 21,700 rpm."""
    thrust, torque, shift = 1 + np.array(thrust), 1 + np.array(torque), np.array(centre) * 0.0397 / np.sqrt(2)
    return Multirotor(
        mass=0.027 * (1 + mass),
        inertia=Vector(*np.array([1.4e-5, 1.4e-5, 2.17e-5]) * (1 + np.array(inertia))),
        rotor_x=Vector(1, -1, -1, 1) * 0.028 - shift[0],
        rotor_y=Vector(1, 1, -1, -1) * 0.028 - shift[1],
        thrust_curve=Vector(0.0, 0.0, 3.16e-10 * 21_700**2),
        thrust_scale=Vector(*thrust),
        yaw_per_thrust=Vector(-1, 1, -1, 1) * Vector(*torque / thrust) * (7.94e-12 / 3.16e-10),
        lag_rising=0.0,
        lag_falling=0.0,
        linear_drag=ZERO,
        quadratic_drag=ZERO,
        gravity=9.8,
    )


ASYMMETRIC = (0.2, (0.05, -0.03), (0.1, -0.1, 0.05), (0.1, 0, -0.05, -0.1), (-0.1, 0.1, 0, 0.2))


@pytest.mark.parametrize(("name", "changes"), [("asym", ASYMMETRIC), ("random", ()), ("pid", ())])
def test_pybullet_flights_replay(name, changes):
    rows = np.genfromtxt(DATA / f"adaptive_rigid_{name}.csv", delimiter=",", skip_header=1)
    speeds, position, quaternion, velocity, world_rate = np.split(rows[1:, 1:18], [4, 7, 11, 14], axis=1)
    first = Rotation.from_quat(rows[0, 8:12])
    start = Body(
        ZERO,
        Quaternion(*first.as_quat(scalar_first=True)),
        Vector(*rows[0, 12:15]),
        Vector(*first.inv().apply(rows[0, 15:18])),
    )
    path = simulate(
        reference_vehicle(*changes),
        MultirotorState(start, OFF),
        np.repeat(speeds / 21_700, 2, axis=0),
        step=0.005,
    )
    path = jax.tree.map(lambda leaf: leaf[1::2], path)
    np.testing.assert_allclose(array(path.body.position), position - rows[0, 5:8], atol=2e-4)
    np.testing.assert_allclose(array(path.body.velocity), velocity, atol=3e-4)
    np.testing.assert_allclose(attitudes(path).apply(array(path.body.body_rate)), world_rate, atol=2e-4)
    assert (attitudes(path).inv() * Rotation.from_quat(quaternion)).magnitude().max() < 1e-4


def test_the_error_against_an_adaptive_solver_shrinks_with_the_step():
    vehicle, command = make_vehicle(), np.array([0.8, 0.78, 0.75, 0.79])
    arms = np.column_stack([array(vehicle.rotor_x), array(vehicle.rotor_y), np.zeros(4)])
    inertia, start = array(vehicle.inertia), hovering(vehicle)

    def rates(_, state):
        _, velocity, rate, speeds, turn = np.split(state, [3, 6, 9, 13])
        turn, thrusts = turn.reshape(3, 3), np.outer(0.12 * speeds**2, [0, 0, 1])
        force = thrusts.sum(axis=0) - array(vehicle.linear_drag) * (turn.T @ velocity)
        torque = np.cross(arms, thrusts).sum(axis=0) + 0.006993 * np.array([-1, 1, -1, 1]) @ thrusts
        turning = (torque - np.cross(rate, inertia * rate)) / inertia
        acceleration = turn @ force / 0.0318 - [0, 0, GRAVITY]
        return [*velocity, *acceleration, *turning, *(command - speeds) / 0.09, *np.cross(turn, rate).ravel()]

    exact = solve_ivp(
        rates, (0, 0.5), [*np.zeros(9), *start.rotor_speeds, *np.eye(3).ravel()], rtol=1e-9, atol=1e-12
    ).y[:3, -1]
    errors = [
        np.linalg.norm(array(simulate(vehicle, start, command, 0.5, step).body.position)[-1] - exact)
        for step in (0.01, 0.005, 0.0025)
    ]
    assert errors[0] < 0.02
    np.testing.assert_allclose(np.divide(errors[:-1], errors[1:]), 2, rtol=0.1)


def test_agility_is_the_most_that_the_mixer_can_give():
    vehicle = make_vehicle()
    handling = Handling.of(vehicle)
    thrusts = handling.mixer[0] * GRAVITY + handling.mixer[1] * handling.agility.x
    assert max(thrusts) == pytest.approx(0.12)
    np.testing.assert_allclose(
        array(vehicle.torque(thrusts) / vehicle.inertia), [handling.agility.x, 0, 0], atol=1e-9
    )


@pytest.mark.parametrize("curve", [[0, 0, 0.12], [0, 0.12, 0], [0, 0.15, -0.03], [0.0245, -0.0126, 0.122]])
def test_the_thrust_curve_is_inverted_down_to_rest_in_single_precision(curve):
    vehicle = make_vehicle({"motor.thrust": curve})
    wanted = Vector(*(curve[0] + gain for gain in (0, 1e-9, 0.01, 0.1)))
    speeds = jax.jit(speeds_for)(vehicle, wanted)
    np.testing.assert_allclose(array(vehicle.thrusts(speeds)), array(wanted), atol=1e-7)


def test_rotor_drag_and_flapping_go_with_the_rotors_speed():
    changes = {"drag.linear": [0.02, 0.02, 0.0], "drag.rotor_share": [0.5, 0.5, 0.0], "motor.flapping": 1e-4}
    vehicle = make_vehicle(changes)
    hover = Handling.of(vehicle).hover_speeds
    for pace in 0.5, 1.0, 1.2:
        force, torque = vehicle.loads(Body(velocity=Vector(3.0, 0.0, 0.0)), Spinning(hover * pace, OFF), ZERO)
        assert force.x == pytest.approx(-3 * 0.02 * (0.5 + 0.5 * pace), rel=1e-4)
        assert torque.y == pytest.approx(-3e-4 * pace, rel=1e-3)  # The nose rises.


def test_spinning_a_rotor_up_keeps_the_angular_momentum():
    vehicle = make_vehicle(NO_DRAG | {"motor.spin_up": 1e-4}).replace(thrust_curve=ZERO)
    vehicle = vehicle.replace(yaw_per_thrust=Vector(-1.0, 1.0, -1.0, 1.0))
    path = simulate(vehicle, MultirotorState(Body(), OFF), [1.0, 0.0, 0.0, 0.0], seconds=0.2)
    assert path.body.body_rate.z[-1] * vehicle.inertia.z == pytest.approx(
        -1e-4 * path.rotor_speeds.x[-1], rel=1e-3
    )


def test_buffeting_has_its_size_and_its_time():
    buffeting, vehicle = (
        Buffeting(force=(0.01, 0.0, 0.0), torque=(0.0, 2e-4, 0.0), torque_time=0.1),
        make_vehicle(),
    )

    def felt(seed):
        random = Random(seed)
        first = buffeting.start(random)
        before, after = (
            buffeting.apply(vehicle, each) for each in (first, buffeting.step(first, random, 0.1))
        )
        return after.push.x * vehicle.mass, before.outside_torque.y, after.outside_torque.y

    force, before, after = jax.vmap(felt)(Seed.drawn(np.random.default_rng(0), (20_000,)))
    assert (force.std(), after.std()) == pytest.approx((0.01, 2e-4), rel=0.03)
    assert np.corrcoef(before, after)[0, 1] == pytest.approx(np.exp(-1), abs=0.03)
    assert Buffeting().start(None) is None
